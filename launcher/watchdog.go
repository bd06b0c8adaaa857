package launcher

// This file cleans up after a launcher that was killed. The kernel ends its tasks, but not their children.

import (
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/plugins/mpi"
	"glaunch/launcher/internal/sys/process"
)

const (
	watchdogMode = "--glaunch-watchdog"
	// watchdogDelay is for a launcher that forks its tasks itself, since no agent would end what they leave behind.
	watchdogDelay = 20 * time.Millisecond
)

type watchdog struct {
	once    sync.Once
	running *process.Watchdog
}

// settleIn starts what only a longer step needs. Without a watchdog, the job's next step does the cleaning.
func (l *launcher) settleIn(key process.StepKey) {
	l.watchdog.once.Do(func() {
		process.Widen()
		l.serveCalls()
		if l.Job.StateDir != "" { // a ledger's server sees the launcher's link end
			l.watchdog.running, _ = l.supervisor.StartWatchdog([]string{"glaunch", watchdogMode, strconv.Itoa(os.Getpid()), strconv.FormatUint(uint64(key), 10)})
		}
	})
}

func (w *watchdog) dismiss() {
	if w.running != nil {
		w.running.Dismiss()
	}
}

func cleanUpAfter(launcherPID, stepKey string) error {
	supervisor := process.NewSupervisor()
	_ = supervisor.Notify(func(syscall.Signal) {}, unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2)
	// The lifeline can close a moment before the ledger's lock does. A new parent means that both have.
	for strconv.Itoa(os.Getppid()) == launcherPID {
		time.Sleep(time.Millisecond)
	}
	key, _ := strconv.ParseUint(stepKey, 10, 64) // settleIn wrote it
	defer mpi.Scrub(process.StepKey(key))
	found, err := job.Find(os.LookupEnv, supervisor, job.Attach)
	if err != nil {
		return err
	}
	books, err := found.OpenLedger()
	if opened, isFile := books.(*file.Ledger); isFile && err == nil {
		return opened.Reap()
	}
	return err
}
