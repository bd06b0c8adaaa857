// What becomes of an item when an attempt has ended.

package farm

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/sys/text"
)

// mostLosses is how often an item may lose its node for free. More often, and it may be the cause.
const mostLosses = 3

// fate is what an attempt means for its item.
type fate int

const (
	putBack fate = iota // as if it had not been made
	interrupted
	succeeded
	excused // the node's fault, so it runs again at no cost
	retried
	failed
)

// conclude prints before it logs, so that --resume never skips an item whose output was lost.
// The items' places stay taken meanwhile, so a slow reader slows the farm.
func (f *farm) conclude(ended ...*attempt) {
	f.mutex.Lock()
	for _, a := range ended {
		f.running--
		a.fate, a.ended = f.judge(a), time.Now()
	}
	f.mutex.Unlock()

	for _, a := range ended {
		if err := f.print(a); err != nil {
			f.fail(fmt.Errorf("the output of %s is lost: %w", a.Label(), err))
			a.fate = putBack
		}
	}
	if f.SignalLag == 0 {
		f.record(ended)
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, a := range ended {
		if f.settle(a); f.SignalLag > 0 && a.fate != putBack {
			f.putOnProbation(a)
		}
	}
	f.dispatch()
}

func (f *farm) record(ended []*attempt) {
	var rows []items.Row
	for _, a := range ended {
		if f.log != nil && a.fate != putBack {
			rows = append(rows, items.Row{
				Item: a.Item, Try: a.try, Start: a.start, Took: a.took, Status: a.Status,
				Nodes: a.Nodes, StepID: a.StepID, Reason: string(a.Reason), PeakMemoryKB: a.PeakMemoryKB,
			})
		}
	}
	if len(rows) > 0 {
		f.fail(f.log.Record(rows...))
	}
}

func (f *farm) judge(a *attempt) fate {
	for _, number := range a.JobSignals {
		f.noteSignal(Signal{number, true})
	}
	cutShort := unix.SIGTERM
	switch {
	case a.Reason == Unstarted, a.Reason == Starved && f.narrow(a):
		return putBack
	case f.interruption() != 0:
		a.Reason, cutShort = Interrupted, f.interruption()
	case a.Status == 0 && a.Reason == Exited:
		return succeeded
	}
	if a.Status == 0 { // the tasks caught the signal, which does not make their work complete
		a.Status = 128 + int(cutShort)
	}
	switch {
	case a.Reason == Interrupted:
		return interrupted
	case a.Reason == NodeLost && a.lost < mostLosses, slices.ContainsFunc(a.on, func(n *node) bool { return n.sick }) && f.nodesToAvoid(a.task) != nil:
		return excused
	case a.charged < a.retries && !f.stopped():
		return retried
	}
	return failed
}

// narrow makes do with fewer items than were running when one could not start, and reports false if none was.
func (f *farm) narrow(a *attempt) bool {
	const cause = "there are no descriptors or processes for more (ulimit -n, ulimit -u)"
	if a.block != nil {
		width, ok := f.leases.narrow(a.block)
		f.noteNarrowing(width, "on "+a.block.node.name+", "+cause)
		return ok
	}
	if f.running == 0 && f.budget == 0 {
		return false
	}
	f.budget = min(f.budget, f.used*3/4)
	if f.running == 0 {
		f.budget = 0
	}
	f.noteNarrowing(max(f.running, 1), cause)
	return true
}

func (f *farm) print(a *attempt) error {
	if a.output == nil && a.fate != retried {
		return nil
	}
	defer a.held().reset()
	switch a.fate {
	case putBack:
		return nil
	case excused:
		a.output.stdout.Reset() // a reader of the results must not get the item twice
	case retried:
		if a.output.stdout.Reset(); !f.Console.Quiet {
			a.output.note(f.Console, fmt.Sprintf("%s; retry %d of %d", a.failure(), a.charged+1, a.retries))
		}
	}
	return f.screen.print(a.output)
}

func (a *attempt) failure() failure { return failure{a.Item, a.Status, a.Reason} }

func (f *farm) settle(a *attempt) {
	if f.steps[a] {
		delete(f.steps, a)
		if f.used -= a.shape.share; a.on == nil {
			f.unbooked--
		}
	} else {
		f.leases.vacate(a)
	}
	on := a.leaveNodes()
	if a.fate != putBack {
		a.tries++
		f.leases.noteLength(a.took)
	}
	switch a.fate {
	case interrupted:
		f.tally.interrupted++
	case succeeded:
		f.tally.succeeded++
		f.health.noteSuccess(a.task, on)
	case failed:
		a.charged, a.status = a.charged+1, a.Status
		f.tally.fail(a.failure())
		f.health.noteFailure(a.task, on)
	case retried:
		a.charged++
		f.health.noteFailure(a.task, on)
		f.backlog.add(a.task)
	case excused:
		f.noteLoss(a, on)
		f.backlog.add(a.task)
	case putBack:
		f.backlog.add(a.task)
	}
	for _, n := range slices.Concat(on, a.failedOn) {
		f.forgive(n, n.convict())
	}
	if f.tally.reaches(f.options.Halt) && !f.stopped() {
		f.halted = true
		f.stopStarting()
	}
}

// noteLoss leaves it to the ledger to keep items off the node, since it knows when the node is back.
func (f *farm) noteLoss(a *attempt, on []*node) {
	if a.Reason != NodeLost {
		return
	}
	if a.lost++; len(on) == 1 {
		f.sayLost(on[0])
	}
}

func (f *farm) sayLost(n *node) {
	if !n.lost {
		n.lost = true
		f.Console.Warning(fmt.Sprintf("node %s is lost, and is left out until it answers; its items run again at no cost in retries", n.name))
	}
}

// forgive gives back the retries that were spent on a sick node, also to items that had none left.
func (f *farm) forgive(sick *node, tasks []*task) {
	if len(tasks) > 0 {
		f.Console.Warning(fmt.Sprintf("node %s is left out: %s in a row failed there, and %d of the items have succeeded elsewhere; those attempts cost no retries",
			sick.name, text.Count(len(tasks), "attempt"), sick.proofs))
	}
	for _, t := range tasks {
		if t.charged = max(t.charged-1, 0); t.status != 0 {
			f.tally.forgive(t.Number, t.status)
			t.status = 0
			f.backlog.add(t)
		}
	}
}
