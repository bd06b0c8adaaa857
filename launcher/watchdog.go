package launcher

// This file cleans up after a launcher that was killed. The kernel ends its tasks, but not their children.

import (
	"os"
	"strconv"
	"sync"
	"time"

	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/process"
	"glaunch/pmi/node"
)

const watchdogMode = "--glaunch-watchdog"

type watchdog struct {
	once    sync.Once
	running *process.Watchdog
}

// guard starts the launcher's one watchdog. Should that fail, the job's next step does the cleaning.
func (l *launcher) guard(mpiJob string) {
	l.watchdog.once.Do(func() {
		args := []string{"glaunch", watchdogMode, strconv.Itoa(os.Getpid()), l.job.StateDir, mpiJob}
		l.watchdog.running, _ = l.host.Supervisor.StartWatchdog(args)
	})
}

func (w *watchdog) dismiss() {
	if w.running != nil {
		w.running.Dismiss()
	}
}

func cleanUpAfter(launcherPID, stateDir, mpiJob string) int {
	// The lifeline can close a moment before the ledger's lock does. A new parent means that both have.
	for strconv.Itoa(os.Getppid()) == launcherPID {
		time.Sleep(time.Millisecond)
	}
	defer node.Scrub(mpiJob)
	if job.Reap(stateDir) != nil {
		return 1
	}
	return 0
}
