package ctl

// This file finds the history of a job that has ended.

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/text"
)

// A job's last records are written while it completes.
const (
	completingPause = 300 * time.Millisecond
	completingTries = 10
)

// keptFinder returns no Log if the job itself is to be asked.
type keptFinder func(wanted func(*history.Record) bool) (*history.Log, error)

// readKept reads a job's latest run, and names the files of its other runs.
func readKept(client slurm.Client, id string, stderr io.Writer, wanted func(*history.Record) bool) (*history.Log, error) {
	local := client.ClusterName()
	cluster := cmp.Or(client.Env.Get("SLURM_CLUSTERS"), local)
	id, _, _ = strings.Cut(id, "+")
	var queued *slurm.QueuedJob
	if cluster == local {
		queued, _ = client.LookUp(id) // the files are of use without Slurm too
	}
	for tries := 0; queued != nil && queued.State == "COMPLETING" && tries < completingTries; tries++ {
		time.Sleep(completingPause)
		queued, _ = client.LookUp(id)
	}
	if queued != nil && queued.State == "RUNNING" {
		return nil, nil
	}
	if queued != nil {
		id = queued.ID
	}
	folder := history.FolderOf(client.Env.Get)
	runs := slices.DeleteFunc(folder.Runs(), func(run history.Run) bool {
		return run.Job != id && run.ArrayTask != id || cluster != "" && run.Cluster != cluster
	})
	if len(runs) == 0 {
		return nil, fmt.Errorf("job %s is not running, and %s has no record of its steps", id, cmp.Or(string(folder), "your home"))
	}
	latest := runs[len(runs)-1]
	if other := slices.IndexFunc(runs, func(run history.Run) bool { return run.Cluster != latest.Cluster }); other >= 0 {
		return nil, fmt.Errorf("both %s and %s had a job %s; name one in SLURM_CLUSTERS", runs[other].Cluster, latest.Cluster, id)
	}
	if queued != nil && queued.State != "PENDING" && queued.Submitted != strconv.FormatInt(latest.Submitted, 10) && queued.State != "COMPLETING" {
		return nil, fmt.Errorf("this run of job %s has no record of steps; for an earlier one with its id, use --file %s", id, folder.Path(latest))
	}
	for _, run := range runs[:len(runs)-1] {
		_, _ = fmt.Fprintf(stderr, "glaunchctl: an earlier run with this id is in --file %s\n", text.Printable(folder.Path(run)))
	}
	return folder.Index(latest, wanted)
}
