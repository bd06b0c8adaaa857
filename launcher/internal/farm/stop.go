// What stops a farm early, and what it then reports.

package farm

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

// WorkRemains is the status of a farm that has left items for another run: EX_TEMPFAIL.
const WorkRemains = 75

// stops are the causes for which no more items start.
type stops struct {
	endedBy, drainedBy syscall.Signal
	ending             bool           // the running steps were told to end
	finishingBy        syscall.Signal // which the items do not get
	halted             bool
	err                error // the first fault of the farm itself
}

func (s *stops) stopped() bool {
	return s.interruption() != 0 || s.finishingBy != 0 || s.halted || s.err != nil
}

func (s *stops) interruption() syscall.Signal { return cmp.Or(s.endedBy, s.drainedBy) }

func (s *scheduler) onFault(err error) {
	s.err = cmp.Or(s.err, err)
	s.stopStarting()
}

// stopStarting calls off the attempts that wait for their resources.
func (s *scheduler) stopStarting() {
	s.cancelStarts()
	if s.pool != nil {
		s.pool.Stop()
	}
}

// onSignal passes the launcher's signals on to the running items. The job's have reached them already.
func (s *scheduler) onSignal(signal protocol.Signal) {
	if signal.Number == s.options.Withheld {
		if signal.Number == s.options.Drain && s.finishingBy == 0 {
			s.finishingBy = signal.Number
			s.stopStarting()
		}
		return
	}
	drains, before := signal.Number == s.options.Drain, s.interruption()
	s.ending = s.ending || signal.Ends()
	if drains {
		s.drainedBy = signal.Number
	} else if signal.Ends() {
		s.endedBy = cmp.Or(s.endedBy, signal.Number)
	}
	if before == 0 && s.interruption() != 0 {
		s.stopStarting()
	}
	if signal.IsJobs() {
		if (drains || signal.Ends()) && s.pendingLog.stopped.IsZero() {
			s.pendingLog.stopped = time.Now()
		}
		return
	}
	s.signalItems(signal)
}

func (s *scheduler) signalItems(signal protocol.Signal) {
	s.steps.signal(signal)
	if s.pool != nil {
		s.pool.Signal(signal)
	}
}

// status tells "stopped" from "work remains" from "items failed", in that order.
func (s *scheduler) status() int {
	t, highest := &s.tally, s.tally.highestStatus()
	if highest == WorkRemains && (s.options.Drain != 0 || !s.jobEnd.IsZero()) {
		highest = 1 // or a script that requeues itself would never stop
	}
	switch {
	case s.endedBy != 0:
		return 128 + int(s.endedBy)
	case s.err != nil || s.listErr != nil || s.halted:
		return max(highest, 1)
	case !t.complete() || s.newItems > 0:
		return WorkRemains
	}
	return highest
}

func (s *scheduler) summarize() {
	if s.console.Quiet && s.status() == 0 {
		return
	}
	t := &s.tally
	for _, line := range t.failures() {
		s.console.Error(line)
	}
	if err := cmp.Or(s.err, s.listErr); err != nil {
		s.console.Error(err.Error())
		if t.ran() == 0 {
			return
		}
	}
	if hint := s.health.blamed(t.failed); hint != "" && s.options.Retries == 0 {
		s.console.Print(fmt.Sprintf("every item that failed ran on %s, where none has succeeded since; with --retries they would move to other nodes", hint))
	}
	if cause := s.cause(); cause != "" {
		s.console.Print(cause)
	}
	s.console.Print(t.String())
	if s.study != nil && (t.succeeded+t.skipped != t.total || s.newItems > 0) {
		s.console.Print(fmt.Sprintf("with --resume, the same command runs only what has not succeeded in %q", s.study.Path))
	}
}

func (s *scheduler) cause() string {
	t := &s.tally
	switch {
	case s.endedBy != 0:
		return "stopped by " + unix.SignalName(s.endedBy)
	case t.complete() && s.newItems > 0:
		return fmt.Sprintf("work remains: the list has changed since the start, and has %s", text.Count(s.newItems, "new item"))
	case t.complete():
		return ""
	case s.halted:
		return fmt.Sprintf("stopped by --halt, after %s", text.Count(t.failed, "failed item"))
	case s.drainedBy != 0 || s.finishingBy != 0:
		return "work remains: drained by " + unix.SignalName(s.options.Drain)
	case t.interrupted > 0:
		return "work remains: an item that gets a signal may stop early, so it does not count as done; --drain=SIGNAL,finish keeps the signal from the items"
	case t.left > 0:
		return fmt.Sprintf("work remains: the job ends too soon for the time limit of %s, starting with %s", text.Count(t.left, "item"), t.firstLeft.Label())
	}
	return ""
}
