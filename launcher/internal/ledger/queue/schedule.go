package queue

// This file hands free resources to the waiters, first come, first served.
// Whoever frees something does that, so only the waiters that can run are woken.

import (
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// A pass stops after shortPass blocked demands, so that its cost does not grow with the queue. The later ones get
// their turn in full passes, after each of which there is a pause that keeps them to a small part of one CPU.
const (
	shortPass     = 32
	pausePerPass  = 50
	shortestPause = 100 * time.Millisecond
	longestPause  = 5 * time.Second
)

// passTimes says when the next full pass is due.
type passTimes struct {
	Needed bool  // some demands have not been tried since something came free
	Last   int64 // in Unix nanoseconds
	Pause  time.Duration
}

func (t passTimes) next() time.Time {
	if last := time.Unix(0, t.Last); !last.After(time.Now()) {
		return last.Add(t.Pause)
	}
	return time.Now() // the clock was set back
}

// pass goes down the queue once.
type pass struct {
	*Queue
	// taken is what each family of steps may not have. Family 0, the steps that are not nested, yields
	// to every earlier claim. A nested step yields only to its siblings: others may be waiting for its parent.
	taken   map[process.StepKey]*ledger.Tally
	blocked int
}

func (q *Queue) newPass() *pass { return &pass{Queue: q, taken: map[process.StepKey]*ledger.Tally{}} }

// schedule grants every waiter that fits.
func (q *Queue) schedule() {
	p, began := q.newPass(), time.Now()
	q.FullPass.Needed = false
	for d := range q.demands() {
		if p.blocked == shortPass && time.Until(q.FullPass.next()) > 0 {
			q.FullPass.Needed, q.headIsStale = true, true
			return
		}
		p.try(d)
	}
	if p.blocked > shortPass {
		q.FullPass = passTimes{Last: time.Now().UnixNano(), Pause: min(max(pausePerPass*time.Since(began), shortestPause), longestPause)}
	}
}

// try grants a demand's first waiter its resources, or blocks the demand.
func (p *pass) try(d *demand) {
	job, taken := p.allocationOf(d), *p.takenFrom(d.Family)
	if !slices.ContainsFunc(job.Nodes, func(n engine.Node) bool { return !taken.On(n.Name).CPUs.Contains(n.CPUs) }) {
		p.block(d)
		return
	}
	w := p.firstWaiter(d)
	dropped := p.dropIfDead(w)
	if dropped {
		return
	}
	if d.HandedOver {
		taken = p.takenFromSrun(taken, job, d.Family)
	}
	plan, err := p.place(job, p.requestsOf(d), p.usage(taken))
	if err == nil {
		err = p.launchers.Notify(w.Wakeup, Now)
	}
	if err != nil {
		p.block(d)
		return
	}
	p.remove(w)
	w.Stage, w.Holdings, p.NextNode = Granted, holdingsOf(&plan), plan.NextNode
	p.add(w)
	p.put(idKey(planTable, w.ID), &plan)
	for _, taken := range p.taken {
		taken.Add(w.Holdings...)
	}
}

// block stands for all the waiters with one demand, so a thousand alike claim no more than one.
func (p *pass) block(d *demand) {
	p.blocked++
	reserve(p.takenFrom(0), d)
	if d.Family != 0 {
		reserve(p.takenFrom(d.Family), d)
	}
}

func (p *pass) takenFrom(family process.StepKey) *ledger.Tally {
	if p.taken[family] == nil {
		p.taken[family] = new(slices.Clone(p.Held))
	}
	return p.taken[family]
}

func (q *Queue) usage(taken ledger.Tally) engine.Usage {
	return engine.Usage{Held: taken, Shared: slices.Concat(q.Shared...), NextNode: q.NextNode}
}

// placeBehindQueue places a new step beside the claims of a short pass. It never overtakes a step like itself.
func (q *Queue) placeBehindQueue(step *protocol.BookingRequest) (engine.Plan, error) {
	p, taken := q.newPass(), q.Held
	for d := range q.demands() {
		p.block(d)
		if p.blocked == shortPass {
			break
		}
	}
	if p.blocked == shortPass && !q.demandOf(step).isNew() {
		return engine.Plan{}, engine.ErrBusy
	}
	if p.blocked > 0 {
		taken = *p.takenFrom(q.familyOf(step))
	}
	if step.HandedOver {
		taken = q.takenFromSrun(taken, &step.Allocation, q.familyOf(step))
	}
	return q.place(&step.Allocation, step.Requests, q.usage(taken))
}
