package farm

// This file decides what becomes of an item when an attempt has ended.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

// mostLosses is how often an item may lose its node for free. More often, and it may be the cause.
const mostLosses = 3

// The endings that only a farm knows.
const (
	cutShort        protocol.Ending = "interrupted"
	failedElsewhere protocol.Ending = "in another job"
	starved         protocol.Ending = "no-resources"
)

// reason is an ending as the job log spells it.
func reason(ending protocol.Ending) string {
	switch ending {
	case "", protocol.Signalled:
		return "exited"
	case protocol.TimedOut:
		return "time-limit"
	}
	return strings.ReplaceAll(string(ending), "_", "-")
}

// result is what an attempt means for its item.
type result int

const (
	putBack result = iota // as if it had not been made
	interrupted
	succeeded
	excused // the node's fault, so it runs again at no cost
	retried
	failed
)

// onEnded has the output printed before the row is logged, so that --resume never skips an item whose output was lost.
// The items' places stay taken meanwhile, so a slow reader slows the farm.
func (s *scheduler) onEnded(ended []attempt.Ended) {
	var deliveries []delivery
	for _, end := range ended {
		r := s.runs[end.ID]
		s.running--
		r.Ended, r.endedAt = end, time.Now()
		d := delivery{run: r, note: s.noteRefusal(r)}
		r.result = s.judge(r)
		if r.result == retried && !s.console.Quiet {
			d.note = append(d.note, fmt.Sprintf("%s; retry %d of %d", r.failure(), r.charged+1, r.retries))
		}
		if s.signalLag == 0 && s.options.JobLog != "" && r.result != putBack {
			d.row = new(r.row())
		}
		if d.isEmpty() {
			s.settle(r)
		} else {
			deliveries = append(deliveries, d)
		}
	}
	s.writer.deliver(deliveries)
}

// noteRefusal fails one item that the ledger would not book, unless the others would fare no better.
func (s *scheduler) noteRefusal(r *run) (note []string) {
	switch {
	case r.Err == nil:
	case s.mixed || errors.Is(r.Err, protocol.ErrCancelled):
		r.Status, r.Ending = 1, protocol.Cancelled
		return []string{"error: " + r.Label() + ": " + r.Err.Error()}
	default:
		r.Returned = true
		s.onFault(r.Err)
	}
	return nil
}

func (s *scheduler) onDelivered(deliveries []delivery) {
	for _, d := range deliveries {
		if d.err != nil {
			s.onFault(fmt.Errorf("the output of %s is lost: %w", d.Label(), d.err))
			d.result = putBack
		}
		s.settle(d.run)
	}
}

func (r *run) row() items.Row {
	return items.Row{
		Item: r.Item, Try: r.try, Start: r.Start, Took: r.Took, Status: r.Status,
		Nodes: r.Nodes, StepID: r.StepID, Reason: reason(r.Ending), PeakMemoryKB: r.Largest.Value, Failed: r.result == failed && r.Ending != cutShort,
	}
}

func (r *run) failure() failure { return failure{r.Item, r.Status, r.Ending} }

func (s *scheduler) judge(r *run) result {
	for _, signal := range r.JobSignals {
		s.onSignal(signal)
	}
	if r.Returned {
		return putBack
	}
	if attempt.IsStarved(&r.Result) {
		r.Ending = starved
		if narrower := s.narrow(r); narrower {
			return putBack
		}
	}
	if r.Errno == unix.ENOSPC || r.Errno == unix.EDQUOT { // as it would be for all that follow
		s.onFault(fmt.Errorf("the output of %s is lost: %w", r.Label(), r.Errno))
	}
	caught := unix.SIGTERM
	switch {
	case s.interruption() != 0:
		r.Ending, caught = cutShort, s.interruption()
	case r.Status == 0 && r.Ending == "" && r.Warned != 0:
		r.Ending, caught = cutShort, r.Warned
	case r.Status == 0 && r.Ending == "":
		return succeeded
	}
	if r.Status == 0 { // the tasks caught the signal, which does not make their work complete
		r.Status = 128 + int(caught)
	}
	switch {
	case r.Ending == cutShort:
		return interrupted
	case r.Ending == protocol.NodeLost && r.lost < mostLosses, slices.ContainsFunc(r.on, func(n *node) bool { return n.sick }) && s.nodesToAvoid(r.task) != nil:
		return excused
	case r.charged < r.retries && !s.stopped():
		return retried
	}
	return failed
}

// narrow makes do with fewer items than were running when one could not start, and reports false if none was.
func (s *scheduler) narrow(r *run) bool {
	const cause = "there are no descriptors or processes for more (ulimit -n, ulimit -u)"
	if !s.ordinary[r] {
		width, ok := s.pool.Narrow(r.on[0].name)
		s.onNarrowed(width, "on "+r.on[0].name+", "+cause)
		return ok
	}
	if s.running == 0 && s.budget == 0 {
		return false
	}
	s.budget = min(s.budget, s.used*3/4)
	if s.running == 0 {
		s.budget = 0
	}
	s.onNarrowed(max(s.running, 1), cause)
	return true
}

func (s *scheduler) settle(r *run) {
	s.vacate(r)
	on := r.leaveNodes()
	if r.result != putBack {
		r.tries++
		s.pace.note(r.Took)
		s.holdRow(r)
	}
	switch r.result {
	case interrupted:
		s.tally.interrupted++
	case succeeded:
		s.tally.succeeded++
		s.health.noteSuccess(r.task, on)
	case failed:
		r.charged, r.status = r.charged+1, r.Status
		s.tally.fail(r.failure())
		s.health.noteFailure(r.task, r.suspects(on))
	case retried:
		r.charged++
		s.health.noteFailure(r.task, r.suspects(on))
		s.backlog.add(r.task)
	case excused:
		s.noteLoss(r, on)
		s.backlog.add(r.task)
	case putBack:
		s.backlog.add(r.task)
	}
	for _, n := range slices.Concat(on, r.failedOn) {
		s.refundRetries(n, n.markSickIfProven())
	}
	if r.result == succeeded || r.result == failed || r.result == interrupted {
		s.dismiss(r.task, max(r.Took, 1))
	}
	if s.tally.reaches(s.options.Halt) && !s.stopped() {
		s.halted = true
		s.stopStarting()
	}
}

// suspects is the node that failed first, or all of an attempt's if none stands out.
func (r *run) suspects(on []*node) []*node {
	first := r.Failure.NodeToBlame(len(on))
	if at := slices.IndexFunc(on, func(n *node) bool { return n.name == first }); at >= 0 {
		return on[at : at+1]
	}
	return on
}

func (s *scheduler) vacate(r *run) {
	delete(s.runs, r.ID)
	s.due = true
	if r.Release != nil {
		r.Release()
	}
	if !s.ordinary[r] {
		return
	}
	delete(s.ordinary, r)
	s.used -= r.shape.share
	if r.on == nil {
		s.unbooked--
	}
}

// noteLoss leaves it to the ledger to keep items off the node, since it knows when the node is back.
func (s *scheduler) noteLoss(r *run, on []*node) {
	if r.Ending != protocol.NodeLost {
		return
	}
	r.lost++
	if len(on) == 1 && !on[0].toldLost {
		on[0].toldLost = true
		s.console.Warning(fmt.Sprintf("node %s is lost, and is left out until it answers; its items run again at no cost in retries", on[0].name))
	}
}

// refundRetries gives back those that were spent on a sick node, also to items that had none left.
func (s *scheduler) refundRetries(sick *node, tasks []*task) {
	if len(tasks) > 0 {
		s.console.Warning(fmt.Sprintf("node %s is left out: %s in a row failed there, and %d of the items have succeeded elsewhere; those attempts cost no retries",
			sick.name, text.Count(len(tasks), "attempt"), sick.proofs))
	}
	for _, t := range tasks {
		t.charged = max(t.charged-1, 0)
		if t.status != 0 {
			s.tally.takeBack(t.Number, t.status)
			t.status = 0
			s.revive(t)
		}
	}
}
