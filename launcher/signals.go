package launcher

// This file catches the launcher's signals.

import (
	"log/slog"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
)

// catchSignals returns the queue from which the step or the farm takes them.
func (l *launcher) catchSignals() (chan protocol.Signal, error) {
	settings, queue := &l.invocation.Step, make(chan protocol.Signal, 64)
	handled := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	if !signal.Ignored(unix.SIGHUP) { // nohup
		handled = append(handled, unix.SIGHUP)
	}
	if settings.Terminal != nil {
		handled = append(handled, unix.SIGWINCH, unix.SIGCONT)
	}
	if drain := settings.Farm.Drain; drain == unix.SIGURG || drain == unix.SIGXCPU {
		handled = append(handled, drain)
	}
	return queue, l.supervisor.Notify(func(number syscall.Signal) {
		got := protocol.LauncherSignal(number, settings.IgnoredSignals)
		slog.Debug("caught", "signal", got)
		got.Offer(queue)
	}, handled...)
}
