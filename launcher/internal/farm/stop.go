// What stops a farm early, and what it then reports.

package farm

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/text"
)

// WorkRemains is the status of a farm that has left items for another run: EX_TEMPFAIL.
const WorkRemains = 75

// Signal is one that the launcher got, or that Slurm sent to the job's tasks.
type Signal struct {
	Number  syscall.Signal
	FromJob bool
}

// stops are the causes for which no more items start.
type stops struct {
	endedBy, drainedBy syscall.Signal
	ending             bool // the running steps were told to end
	halted             bool
	err                error // the first fault of the farm itself
}

func (s *stops) stopped() bool { return s.interruption() != 0 || s.halted || s.err != nil }

func (s *stops) interruption() syscall.Signal { return cmp.Or(s.endedBy, s.drainedBy) }

func (f *farm) fail(err error) {
	if err == nil {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.err = cmp.Or(f.err, err)
	f.stopStarting()
}

// stopStarting calls off the attempts that wait for their resources.
func (f *farm) stopStarting() {
	f.cancelStarts()
	f.leases.recallAll()
	nudge(f.wake)
}

// hear passes the launcher's signals on to the running items. The job's have reached them already.
func (f *farm) hear(signal Signal) (ending bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.noteSignal(signal); !signal.FromJob {
		for a := range f.steps {
			if a.on != nil {
				offer(a.signals, signal.Number)
			}
		}
		f.leases.signal(signal.Number)
	}
	return f.ending
}

// offer drops a signal of which more are pending, as the kernel does.
func offer(signals chan<- syscall.Signal, number syscall.Signal) {
	select {
	case signals <- number:
	default:
	}
}

func (f *farm) noteSignal(signal Signal) {
	ends := signal.Number == unix.SIGTERM
	if !signal.FromJob {
		ends = slices.Contains([]syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}, signal.Number) &&
			!slices.Contains(f.Invocation.Step.IgnoredSignals, signal.Number)
	}
	before := f.interruption()
	if f.ending = f.ending || ends; signal.Number == f.options.Drain {
		f.drainedBy = signal.Number
	} else if ends {
		f.endedBy = cmp.Or(f.endedBy, signal.Number)
	}
	if signal.FromJob && (ends || signal.Number == f.options.Drain) && f.probation.stopped.IsZero() {
		f.probation.stopped = time.Now()
	}
	if before == 0 && f.interruption() != 0 {
		f.stopStarting()
	}
}

// status tells "stopped" from "work remains" from "items failed", in that order.
func (f *farm) status() int {
	t, highest := &f.tally, f.tally.highestStatus()
	if highest == WorkRemains && (f.options.Drain != 0 || !f.jobEnd.IsZero()) {
		highest = 1 // or a script that requeues itself would never stop
	}
	switch {
	case f.endedBy != 0:
		return 128 + int(f.endedBy)
	case f.err != nil || f.listErr != nil || f.halted:
		return max(highest, 1)
	case !t.complete() || f.newItems > 0:
		return WorkRemains
	}
	return highest
}

func (f *farm) summarize() {
	t := &f.tally
	for _, line := range t.failures() {
		f.Console.Error(line)
	}
	if err := cmp.Or(f.err, f.listErr); err != nil {
		if f.Console.Error(err.Error()); t.ran() == 0 {
			return
		}
	}
	if hint := f.health.blamed(t.failed); hint != "" && f.options.Retries == 0 {
		f.Console.Print(fmt.Sprintf("every item that failed ran on %s, where none has succeeded since; with --retries they would move to other nodes", hint))
	}
	if cause := f.cause(); cause != "" {
		f.Console.Print(cause)
	}
	f.Console.Print(t.String())
	if f.log != nil && (t.succeeded+t.skipped != t.total || f.newItems > 0) {
		f.Console.Print(fmt.Sprintf("with --resume, the same command runs only what has not succeeded in %q", f.log.Path))
	}
}

func (f *farm) cause() string {
	t := &f.tally
	switch {
	case f.endedBy != 0:
		return "stopped by " + unix.SignalName(f.endedBy)
	case t.complete() && f.newItems > 0:
		return fmt.Sprintf("work remains: the list has changed since the start, and has %s", text.Count(f.newItems, "new item"))
	case t.complete():
		return ""
	case f.halted:
		return fmt.Sprintf("stopped by --halt, after %s", text.Count(t.failed, "failed item"))
	case f.drainedBy != 0:
		return "work remains: drained by " + unix.SignalName(f.drainedBy)
	case t.left > 0:
		return fmt.Sprintf("work remains: the job ends too soon for the time limit of %s, starting with %s", text.Count(t.left, "item"), t.firstLeft.Label())
	}
	return ""
}
