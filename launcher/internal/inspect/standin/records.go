package standin

// This file finds the steps of each of sacct's jobs: in the job while it runs, then in its kept file, and else in GLAUNCH_HISTORY.

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

// componentLag is how far apart the components of a heterogeneous job may be submitted, in seconds.
const componentLag = 2

func (r *report) findRecords() {
	r.folder, r.runs, r.inUserFile = history.FolderOf(r.Env.Get), map[string][]history.Run{}, map[string]bool{}
	for _, run := range r.folder.Runs() {
		r.runs[run.Job] = append(r.runs[run.Job], run)
	}
	var paths []string
	for _, job := range append(jobsIn(r.ids), r.Env.JobID()) {
		paths = append(paths, protocol.HistoryFile(r.Env.Get, job))
	}
	for _, path := range slices.Compact(paths) {
		log, err := history.IndexFile(path, func(record *history.Record) bool {
			if job, isSlurms := strings.CutPrefix(record.Job, "job "); isSlurms {
				r.inUserFile[job] = true
			}
			return false
		})
		if err == nil {
			err = log.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.say("warning: " + err.Error())
		}
	}
}

// findSteps tells whether glaunch knows steps of any of the jobs.
func (r *report) findSteps(jobs []*accountedJob) (found bool) {
	var running []string
	for _, job := range jobs {
		if job.run == nil {
			job.run = r.runOf(job)
		}
		if r.isLive(job) {
			running = append(running, job.leader())
		}
		found = found || job.run != nil || r.isInUserFile(job)
	}
	running, err := r.withAgents(running)
	if err != nil {
		r.say("warning: glaunch's running steps are out of reach: " + err.Error())
	}
	r.live, r.lists = r.repliesOf(running, request{Ended: true}), map[string]*stepList{}
	for job, answer := range r.live {
		if answer.NoSteps {
			delete(r.live, job)
		}
	}
	return found || len(r.live) > 0
}

// isLive takes the job that this process is in for running, unless several runs of it are listed.
func (r *report) isLive(job *accountedJob) bool {
	elsewhere := r.has("clusters") || r.has("allclusters") || r.Env.Get("SLURM_CLUSTERS") != ""
	return (job.isRunning() || r.isInside(job.leader()) && !r.has("duplicates")) && (!elsewhere || r.isLocal(job.row["cluster"]))
}

// isInUserFile leaves a job with kept files to those, since the user's file does not tell its runs apart.
func (r *report) isInUserFile(job *accountedJob) bool {
	return r.inUserFile[job.leader()] && r.runs[job.leader()] == nil && job.row["state"] != "PENDING"
}

// withAgents keeps those of the jobs in which glaunch is at work.
func (r *report) withAgents(jobs []string) (kept []string, err error) {
	if !slices.ContainsFunc(jobs, func(job string) bool { return !r.isInside(job) }) {
		return jobs, nil
	}
	steps, err := r.slurmSteps(jobsIn(r.ids)...)
	active := map[string]bool{}
	for _, s := range steps {
		active[s.job] = active[s.job] || s.isAgents()
	}
	return slices.DeleteFunc(jobs, func(job string) bool { return !active[job] && !r.isInside(job) }), err
}

// runOf goes by the time of submission, which tells a job from its earlier runs and from others that had its id.
func (r *report) runOf(job *accountedJob) *history.Run {
	lags := []int64{0}
	if job.leader() != job.row["jobidraw"] {
		lags = append(lags, 1, componentLag)
	}
	for _, lag := range lags {
		for _, run := range slices.Backward(r.runs[job.leader()]) {
			if run.Cluster == job.row["cluster"] && r.date(time.Unix(run.Submitted+lag, 0)) == job.row["submit"] {
				return &run
			}
		}
	}
	return nil
}

// listOf returns nil for a job of which glaunch knows nothing.
func (r *report) listOf(job *accountedJob, isWanted func(step string) bool) (list *stepList, err error) {
	id := job.leader()
	answer, answered := r.live[id]
	list = newStepList(nil)
	wanted := func(record *history.Record) bool { return list.note(record) && isWanted(strconv.Itoa(record.Step)) }
	switch isLive := answered && r.isLive(job); {
	case isLive && r.lists[id] != nil:
		return r.lists[id], nil
	case isLive:
		list = newStepList(answer.Running)
		list.ended, err = history.Index(answer.history, func(record *history.Record) bool { return !record.Running && wanted(record) })
		if err == nil {
			r.lists[id] = list
		}
	case job.run != nil:
		list.ended, err = r.folder.Index(*job.run, wanted)
	case r.isInUserFile(job):
		list.ended, err = history.IndexFile(protocol.HistoryFile(r.Env.Get, id), func(record *history.Record) bool {
			return record.Job == "job "+id && list.note(record)
		})
		if err == nil {
			list.ended.DropEarlierRuns()
		}
	}
	if list.ended == nil {
		return nil, err
	}
	return list, nil
}
