package protocol

// This file alone decides what a signal means. It is classified where it enters glaunch, and keeps its meaning from there on.

import (
	"log/slog"
	"slices"
	"syscall"
)

// Signal is meant for a step's tasks.
type Signal struct {
	Number syscall.Signal
	Source Source
	Intent Intent
}

// Source is where a signal comes from.
type Source int

// The sources. Slurm sends a job's signal to the shim alone, or to the agent and the tasks too.
const (
	FromStep Source = iota // its own rules, such as -K
	FromUser               // glaunchctl cancel, or the stand-in for scancel
	FromLauncher
	FromShim
	FromAgent
)

// Intent is what the sender wants.
type Intent int

// The intents, from the mildest.
const (
	Notify    Intent = iota // only that the tasks get it
	Ignore                  // nothing: the tasks do not get it
	Resize                  // that a terminal's size and modes are set again
	Interrupt               // an end, which nothing enforces
	Terminate               // an end, with SIGKILL after the kill wait
	Kill                    // an end now
)

// Ends tells whether the work is to stop, so that nothing new starts.
func (s Signal) Ends() bool { return s.Intent >= Interrupt }

// Cancels tells whether glaunch itself sees to that end.
func (s Signal) Cancels() bool { return s.Intent >= Terminate }

// Warns tells whether a task may take it for a request to save its state and stop, as it may the one that sbatch --signal names.
func (s Signal) Warns() bool {
	harmless := []syscall.Signal{syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGWINCH, syscall.SIGCHLD}
	return s.Intent == Notify && s.Source >= FromLauncher && !slices.Contains(harmless, s.Number)
}

// IsJobs tells whether Slurm sent it to the whole job.
func (s Signal) IsJobs() bool { return s.Source >= FromShim }

// LauncherSignal classifies one that the launcher got.
func LauncherSignal(number syscall.Signal, ignored []syscall.Signal) Signal {
	s := Signal{Number: number, Source: FromLauncher}
	switch {
	case slices.Contains(ignored, number), number == syscall.SIGALRM:
		s.Intent = Ignore
	case number == syscall.SIGWINCH, number == syscall.SIGCONT:
		s.Intent = Resize
	case number == syscall.SIGINT:
		s.Intent = Interrupt
	case number == syscall.SIGTERM, number == syscall.SIGHUP:
		s.Intent = Terminate
	case number == syscall.SIGQUIT:
		s.Intent = Kill
	}
	return s
}

// UserSignal classifies one that a user asks to have delivered and no more, as with scancel --signal.
func UserSignal(number syscall.Signal) Signal {
	s := Signal{Number: number, Source: FromUser}
	switch number {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		s.Intent = Interrupt
	case syscall.SIGKILL:
		s.Intent = Kill
	}
	return s
}

// UserCancel is UserSignal, but SIGKILL follows a SIGTERM.
func UserCancel(number syscall.Signal) Signal {
	s := UserSignal(number)
	if number == syscall.SIGTERM {
		s.Intent = Terminate
	}
	return s
}

// JobSignal classifies one that the shim or the agent got. After SIGTERM it is Slurm that kills, if the job is ending.
func JobSignal(number syscall.Signal, source Source) Signal {
	s := Signal{Number: number, Source: source}
	if number == syscall.SIGTERM {
		s.Intent = Interrupt
	}
	return s
}

// Termination is how a step ends its own tasks.
func Termination() Signal { return Signal{Number: syscall.SIGTERM, Intent: Terminate} }

// Killing is how it ends them at once.
func Killing() Signal { return Signal{Number: syscall.SIGKILL, Intent: Kill} }

// Offer queues a signal. Like the kernel, it drops one when many are pending already.
func (s Signal) Offer(queue chan<- Signal) {
	select {
	case queue <- s:
	default:
	}
}

// LogValue words it for the debug log.
func (s Signal) LogValue() slog.Value {
	return slog.GroupValue(slog.Int("number", int(s.Number)),
		slog.String("source", [...]string{"step", "user", "launcher", "shim", "agent"}[s.Source]),
		slog.String("intent", [...]string{"notify", "ignore", "resize", "interrupt", "terminate", "kill"}[s.Intent]))
}
