package ledger

// This file hands free resources to the waiters, first come, first served.
// Whoever frees something does that, so only the waiters that can run are woken.

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/wakeup"
	"glaunch/launcher/internal/sys/process"
)

// A walk stops after shortWalk blocked demands, so that its cost does not grow with the queue. The later ones get
// their turn in full walks, after each of which there is a pause that keeps them to a small part of one CPU.
const (
	shortWalk     = 32
	pausePerWalk  = 50
	shortestPause = 100 * time.Millisecond
	longestPause  = 5 * time.Second
)

// walkTimes says when the queue has to be walked in full.
type walkTimes struct {
	Unfinished bool  // some demands have not been tried since something came free
	Last       int64 // in Unix nanoseconds
	Pause      time.Duration
}

func (w walkTimes) next() time.Time {
	if last := time.Unix(0, w.Last); passed(last) {
		return last.Add(w.Pause)
	}
	return time.Now() // the clock was set back
}

// walk goes down the queue once.
type walk struct {
	*state
	// closed is what each family of steps may not take. Family 0, the steps that are not nested, yields
	// to every earlier claim. A nested step yields only to its siblings: others may be waiting for its parent.
	closed  map[process.StepKey]*tally
	blocked int
}

func newWalk(s *state) *walk { return &walk{state: s, closed: map[process.StepKey]*tally{}} }

// passOn commits a change that freed something.
func (f *File) passOn(s *state) error {
	f.schedule(s)
	return f.commit(s)
}

// schedule grants every waiter that fits.
func (f *File) schedule(s *state) {
	k, began := newWalk(s), time.Now()
	s.Walks.Unfinished = false
	for d := range s.demands() {
		if k.blocked == shortWalk && !passed(s.Walks.next()) {
			s.Walks.Unfinished, s.nudgeGuards = true, true
			return
		}
		f.offer(k, d)
	}
	if k.blocked > shortWalk {
		s.Walks = walkTimes{Last: time.Now().UnixNano(), Pause: min(max(pausePerWalk*time.Since(began), shortestPause), longestPause)}
	}
}

// offer tries the first waiter of a demand.
func (f *File) offer(k *walk, d *demand) {
	if !k.closedTo(d.Family).leavesACPU(k.allocationOf(d)) {
		k.block(d)
		return
	}
	w := k.waiterAt(d.Place)
	if f.dropIfDead(k.state, w) {
		return
	}
	job, requests := k.asked(d)
	plan, err := k.place(job, requests, k.usage(k.closedTo(d.Family)))
	if err != nil || f.wakeups().Notify(w.Wakeup, wakeup.Now) != nil {
		k.block(d)
		return
	}
	k.grant(w, &plan)
}

func (k *walk) grant(w *entry, plan *engine.Plan) {
	k.remove(w)
	w.Stage, w.Holdings, k.NextNode = granted, holdingsOf(plan), plan.NextNode
	k.add(w)
	k.put(idKey(planTable, w.ID), plan)
	for _, closed := range k.closed {
		closed.add(w.Holdings...)
	}
}

// block stands for all the waiters with one demand, so a thousand alike claim no more than one.
func (k *walk) block(d *demand) {
	k.blocked++
	k.closedTo(0).reserve(d)
	if d.Family != 0 {
		k.closedTo(d.Family).reserve(d)
	}
}

func (k *walk) closedTo(family process.StepKey) *tally {
	if k.closed[family] == nil {
		k.closed[family] = k.Held.clone()
	}
	return k.closed[family]
}

// placeBehindQueue places a new step beside the claims of a short walk. It never passes a step like itself.
func (s *state) placeBehindQueue(step *BookingRequest) (engine.Plan, error) {
	k := newWalk(s)
	for d := range s.demands() {
		if k.block(d); k.blocked == shortWalk {
			if _, known := s.demandOf(step); known {
				return engine.Plan{}, engine.ErrBusy
			}
			break
		}
	}
	closed := &s.Held
	if k.blocked > 0 {
		closed = k.closedTo(s.familyOf(step))
	}
	return s.place(&step.Allocation, step.Requests, s.usage(closed))
}
