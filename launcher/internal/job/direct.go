package job

// This file is the last resort of a one-node Slurm job that has no real srun to start an agent, as in a container:
// the launcher forks the tasks itself. The job's signals do not reach those, so a failure of srun is no reason to.

import (
	"errors"
	"fmt"
	"os"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/statedir"
)

// directFor is how long the script's later steps follow that decision before they try the agents again.
const directFor = time.Minute

var errDirect = errors.New("the job's steps are forked directly")

// direct is that decision, with the job as the script saw it.
type direct struct {
	Site slurm.Site
	Job  engine.Allocation
	Seen engine.Holding // before Slurm's word was applied
	Made time.Time
}

func directFile(stateDir string) string { return statedir.Folder(stateDir).Path(statedir.Direct) }

func hasForked(stateDir string) bool {
	_, err := os.Stat(directFile(stateDir))
	return err == nil
}

func (f slurmSearch) readDirect() (known direct, dir string, found bool) {
	dir = f.folder(slurm.Run{Restarts: f.env.Number("SLURM_RESTART_COUNT")}).Path(f.Here)
	if f.env.IsOutside() || statedir.Check(dir) != nil {
		return known, dir, false
	}
	data, _ := os.ReadFile(directFile(dir)) // a missing one does not decode
	return known, dir, codec.Decode(data, &known) == nil
}

// recallDirect does not expire for a nested step, which could see only its parent's part of the node.
func (f slurmSearch) recallDirect() bool {
	known, dir, found := f.readDirect()
	if !found || !f.nested() && (time.Since(known.Made) > directFor || !f.seesTheSame(known, dir)) {
		return false
	}
	if _, err := slurm.FindSrun(f.env); err == nil && !f.nested() {
		return false // only that caller had none
	}
	f.Site, f.Allocation, f.StateDir = known.Site, known.Job, dir
	return true
}

func (f slurmSearch) seesTheSame(known direct, dir string) bool {
	f.StateDir = dir
	seen, err := f.thisNode()
	return err == nil && seen.CPUs.Equal(known.Seen.CPUs) && seen.GPUs.Equal(known.Seen.GPUs)
}

// fallBack returns cause unless this process is truly inside the job, and this node is all of it.
func (f slurmSearch) fallBack(cause error) error {
	if _, err := slurm.FindSrun(f.env); err == nil {
		return cause
	}
	facts, err := f.facts()
	known := facts.Submitted != "" // to the controller
	if err != nil || f.env.IsOutside() || known && (!facts.Confirmed || f.env.Get("SLURMD_NODENAME") == "") || len(facts.Nodes) != 1 || facts.Nodes[0].Node != f.Here {
		return cause
	}
	config := f.describe(facts)
	if f.StateDir, err = config.Run.Open(f.Here); err != nil {
		return err
	}
	if host := statedir.Folder(f.StateDir).LedgerHost(); host != "" && (host != f.Here || f.nested()) {
		return cause // the ledger is elsewhere, or the caller sees only its own step's part of the node
	}
	found, err := f.thisNode()
	if err != nil {
		return err
	}
	if !facts.Confirmed && !facts.Nodes[0].Confines(found) {
		return fmt.Errorf("%w; without Slurm's commands, glaunch cannot tell which %d of this node's CPUs are the job's", cause, facts.Nodes[0].CPUs)
	}
	f.Site, f.Allocation = facts.Site, config.Job
	f.Allocation.Nodes = []engine.Node{facts.Nodes[0].Apply(found)}
	if err := facts.Nodes[0].CheckCPUs(f.Allocation.Nodes[0]); err != nil {
		return err
	}
	decision := direct{Site: f.Site, Job: f.Allocation, Seen: engine.Holding{CPUs: found.CPUs, GPUs: found.GPUs}, Made: time.Now()}
	if !facts.Over && (facts.Confirmed || statedir.Folder(f.StateDir).LedgerHost() != "") {
		f.Warnings = append(f.Warnings, "the tasks are forked from the script, where the job's signals do not reach them: "+cause.Error())
	}
	if known, _, found := f.readDirect(); found && time.Since(known.Made) < directFor && size(known.Job) > size(f.Allocation) {
		return nil // this caller is only bound to a part
	}
	return lockfile.Replace(directFile(f.StateDir), codec.Encode(nil, &decision))
}

func size(job engine.Allocation) int { return job.Nodes[0].CPUs.Len() + job.Nodes[0].GPUs.Len() }
