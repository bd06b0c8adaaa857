// One run of one item, and how it runs as an ordinary step.

package farm

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/step"
)

// Launch runs one step to its end, and is called from many goroutines at once. An error means that it was never booked.
type Launch func(ctx context.Context, launched Step) (Outcome, error)

// Step is what Launch needs.
type Step struct {
	Item           items.Item
	Request        step.Request
	Stdout, Stderr io.Writer
	Messages       io.Writer // glaunch's own, about this step
	Signals        <-chan syscall.Signal
	// Booked is told where the step will run, and can still call it off. It is nil in a lease.
	Booked  func(engine.Plan) (start bool)
	Waiting func(reason string)
	Slot    *Slot // set in a lease, in place of a booking
}

// Outcome is how a step ended.
type Outcome struct {
	step.Result
	Reason Reason
}

func failedFor(reason Reason) (outcome Outcome) {
	outcome.Status, outcome.Reason = 1, reason
	return outcome
}

// Reason is why a step ended, as the job log spells it.
type Reason string

// The reasons. Unstarted and Starved attempts are not logged, unless a starved one is all that the farm can try.
const (
	Unstarted   Reason = ""
	Starved     Reason = "no-resources" // there was no descriptor or process left for its tasks
	Exited      Reason = "exited"
	Cancelled   Reason = "cancelled"
	Interrupted Reason = "interrupted"
	TimeLimit   Reason = "time-limit"
	OutOfMemory Reason = "out-of-memory"
	NodeLost    Reason = "node-lost"
	Stalled     Reason = "stalled"
)

type attempt struct {
	*task
	Outcome
	try   int // from 1
	start time.Time
	took  time.Duration
	ended time.Time // as far as the farm knows
	fate  fate

	on       []*node          // once it is booked
	holdings []engine.Holding // in a mixed farm: its resources, or until it is booked those that it is likely to get
	signals  chan syscall.Signal
	output   *output
	block    *block // if it is leased
	fileErr  error
}

// startStep runs an item as an ordinary step.
func (f *farm) startStep(t *task, holdings []engine.Holding) {
	a := &attempt{task: t, try: t.tries + 1, start: time.Now(), holdings: holdings, signals: make(chan syscall.Signal, 4)}
	a.output = newOutput(max(len(f.steps)+1, t.shape.width))
	f.steps[a], f.used, f.unbooked, f.running = true, f.used+t.shape.share, f.unbooked+1, f.running+1
	avoid, latest := f.nodesToAvoid(t), f.latestStart(t)
	f.workers.run(func() { f.runStep(a, avoid, latest) })
}

func (f *farm) runStep(a *attempt, avoid []string, latest time.Time) {
	ctx := f.starting
	if !latest.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, latest)
		defer cancel()
	}
	launched := Step{
		Item: a.Item, Request: f.filler.fill(a.request, a.Item, a.try), Signals: a.signals,
		Stdout: &a.output.stdout, Stderr: &a.output.stderr, Messages: &a.output.stderr,
		Booked:  func(plan engine.Plan) bool { return f.noteBooking(a, plan) },
		Waiting: f.sayWaiting,
	}
	keepAway(&launched.Request, avoid)
	if f.mixed || avoid != nil {
		launched.Request.Immediate = nil // it is the farm that makes it wait
	}
	outcome, err := f.Launch(ctx, launched)
	if errors.Is(err, ledger.ErrNodesDown) && avoid != nil {
		launched.Request = f.filler.fill(a.request, a.Item, a.try)
		outcome, err = f.Launch(ctx, launched)
	}
	switch a.Outcome, a.took = outcome, time.Since(a.start); {
	case err == nil, ctx.Err() != nil:
	case f.mixed || errors.Is(err, ledger.ErrCancelled): // which says nothing of the other items
		a.Outcome = failedFor(Cancelled)
		a.output.note(f.Console, "error: "+a.Label()+": "+err.Error())
	default:
		f.fail(err)
	}
	time.Sleep(min(a.took/32, f.SignalLag)) // if the job's signal ended it, that is here before the next item starts
	f.conclude(a)
}

// sayWaiting speaks once, and not at all while the farm itself is what an item waits for.
func (f *farm) sayWaiting(reason string) {
	if locked(f, func() bool { return f.running == f.unbooked }) {
		f.waitNotice.Do(func() { f.Console.Notice(reason) })
	}
}

func (f *farm) noteBooking(a *attempt, plan engine.Plan) (start bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.stopped() {
		return false
	}
	if a.on == nil {
		f.unbooked--
	}
	a.leaveNodes() // a step whose node fails before its tasks start is booked again
	for _, placed := range plan.Nodes {
		a.enter(f.health.node(placed.Node))
	}
	if f.mixed && !a.shape.overlaps {
		a.holdings = addHoldings(nil, plan)
	}
	return true
}

func (a *attempt) enter(n *node) {
	n.running++
	a.on = append(a.on, n)
}

func (a *attempt) leaveNodes() (left []*node) {
	for _, n := range a.on {
		n.running--
	}
	left, a.on = a.on, nil
	return left
}

// workers lends goroutines whose stacks have grown already, which a step of a millisecond feels.
type workers chan func()

func (w workers) run(work func()) {
	select {
	case w <- work:
	default:
		go func() {
			for ; work != nil; work = <-w {
				work()
			}
		}()
	}
}
