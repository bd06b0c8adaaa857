package node

// This file runs the plugins beside tasks that Slurm forks, until the launcher says that srun has ended.

import (
	"os"

	"glaunch/launcher/internal/sys/process"
)

// IsWatched tells whether Slurm forks the tasks. Of the hooks, only OnStart, OnJobSignal, OnMessage and OnEnd are called then.
func (t *Tasks) IsWatched() bool { return t.Step.Key.IsSlurms() }

// IsStarting tells whether Slurm is still setting up for the tasks, which takes minutes for a large container.
func (t *Tasks) IsStarting() bool {
	return t.IsWatched() && len(t.PIDs()) == 0 && process.SlurmIsPreparing(os.Getenv("SLURM_JOB_ID"))
}

func (t *Tasks) watchedPIDs() (pids []int) {
	found, _ := t.Tracker.Tagged() // without /proc there is nothing to see
	seen := map[int]bool{}
	for _, member := range found { // each task comes before its descendants
		if !seen[member.Rank] {
			seen[member.Rank], pids = true, append(pids, member.PID)
		}
	}
	return pids
}

func (t *Tasks) watch() {
	t.runner.redeem(t)
	t.releaseMessages()
	close(t.launched)
	<-t.killed
	close(t.gone)
	t.runner.forget(t)
	t.finish()
}
