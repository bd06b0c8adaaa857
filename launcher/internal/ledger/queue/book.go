package queue

// This file takes a step in, to run at once or to queue, and lets it go.

import (
	"errors"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

// NoID is the id of a step that has not been entered.
const NoID = -1

var (
	// ErrSubmitAgain ends a wait that came to nothing through no fault of the step's.
	ErrSubmitAgain = errors.New("the step has to be placed again")
	// ErrSuperseded tells an owner that another has taken over its remote launcher's step.
	ErrSuperseded = errors.New("its launcher has made a newer link")
)

// Submission is a step that asks for resources.
type Submission struct {
	Step                protocol.BookingRequest
	Owner               Owner
	Submitted, Deadline time.Time // Deadline is zero if the step may wait for ever
	// OpenWakeup opens the address at which the step is woken. It is called only if the step has to wait.
	OpenWakeup func(id int) (Address, error)
}

// Overdue reports whether the step may wait no longer.
func (s *Submission) Overdue() bool { return !s.Deadline.IsZero() && time.Until(s.Deadline) <= 0 }

// Progress is where a submission stands.
type Progress struct {
	ID    int
	Plan  *engine.Plan // once it may start
	Watch WatchSet
}

// Submit enters a step. One that has an id gives up what it had, and goes ahead of the queue.
// It has given that up even if Submit fails, so the caller saves the queue in either case.
func (q *Queue) Submit(s *Submission, id int) (Progress, error) {
	if earlier := NoID; s.Owner.Ticket.Client != 0 && q.get(ticketKey(s.Owner.Ticket), &earlier) {
		if e := q.find(earlier); e != nil && (e.ID != id || e.Owner.Token != s.Owner.Token) {
			return q.resume(s, e)
		}
	}
	if err := q.SetHealth(s.Step.Health); err != nil {
		return Progress{}, err
	}
	if err := q.Judge(s.Step.Verdicts); err != nil {
		return Progress{}, err
	}
	e := &Entry{ID: q.NextID, Owner: s.Owner, Key: s.Step.Key, Parent: s.Step.ParentKey.Holder(), Ahead: s.Step.Ahead}
	if id == NoID {
		return q.admit(s, e, newLabel(s))
	}
	e.ID, e.Ahead, q.NextID = id, true, max(q.NextID, id+1)
	l, old := newLabel(s), q.find(id)
	if old != nil && old.Owner.Ticket.Client != s.Owner.Ticket.Client {
		return Progress{}, ledger.NotBooked(id)
	}
	defer q.schedule()
	if old != nil {
		q.remove(old)
		e.Signals, e.Listener, l.Submitted = old.Signals, old.Listener, old.label().Submitted
		if old.Stage == Refused {
			return Progress{}, old.Refusal
		}
	}
	if slices.ContainsFunc(e.Signals, func(sent ledger.Delivery) bool { return sent.Signal.Ends() }) {
		return Progress{}, cancelled(id)
	}
	return q.admit(s, e, l)
}

// admit lets the step run or queue. It changes nothing if it fails.
func (q *Queue) admit(s *Submission, e *Entry, l *ledger.Label) (progress Progress, err error) {
	var plan engine.Plan
	switch step := &s.Step; {
	case e.Ahead || !books(step.Requests):
		plan, err = q.place(&step.Allocation, step.Requests, q.usage(q.Held))
	default:
		plan, err = q.placeBehindQueue(step)
	}
	if errors.Is(err, engine.ErrBusy) {
		e.setLabel(l)
		progress, err = q.admitWaiter(s, e)
	} else if err == nil {
		progress, q.NextNode = Progress{ID: e.ID, Plan: &plan, Watch: WatchSet{Holders: q.sample()}}, plan.NextNode
		q.start(e, l, &plan)
	}
	if err == nil {
		q.NextID = max(q.NextID, e.ID+1)
	}
	return progress, err
}

func (q *Queue) admitWaiter(s *Submission, w *Entry) (_ Progress, err error) {
	d := q.demandOf(&s.Step)
	if d.isNew() {
		err = q.findClaim(d, &s.Step.Allocation, s.Step.Requests)
	}
	if d.HandedOver {
		d.claimAllGPUs()
	}
	switch {
	case err != nil:
	case s.Overdue() && s.Step.Lease:
		err = engine.ErrBusy
	case s.Overdue():
		err = gaveUp(q.reason(w, d))
	case d.isNew() && d.Family != 0 && s.Deadline.IsZero():
		err = q.checkCycle(&s.Step)
	}
	if err == nil {
		w.Wakeup, err = s.OpenWakeup(w.ID)
	}
	if err != nil {
		return Progress{}, err
	}
	q.enqueue(w, d)
	return Progress{ID: w.ID, Watch: q.watchSetOf(w, watchedOnArrival)}, nil
}

func (q *Queue) start(e *Entry, l *ledger.Label, plan *engine.Plan) {
	l.Tasks, l.Started = plan.Tasks, time.Now().UnixNano()
	e.setLabel(l)
	e.Stage, e.Holdings, e.Overlap = Running, holdingsOf(plan), plan.Sharing != engine.Booked
	e.Wakeup, e.Demand = Address{}, 0
	q.add(e)
	if e.isRemote() { // the answer may be lost on the way
		q.checkEngineVersion()
		q.put(idKey(planTable, e.ID), plan)
	}
}

// Poll collects a waiter's grant or refusal, or else says whom it has to watch next.
func (q *Queue) Poll(s *Submission, id int) (Progress, error) {
	e := q.find(id)
	if e != nil && e.Owner.Token != s.Owner.Token {
		return Progress{}, ErrSuperseded
	}
	if e != nil && e.Stage == Queued {
		e.Notified = false
		q.save(e)
		q.dropDeadWaiters(e)
		e = q.find(id)
	}
	switch {
	case e == nil: // someone who could reach neither its FIFO nor its process took it for dead
		return Progress{}, ErrSubmitAgain
	case e.Stage == Refused:
		return Progress{}, e.Refusal
	case e.Stage == Queued && s.Overdue():
		return Progress{}, gaveUp(q.Reason(id))
	case e.Stage == Queued:
		return Progress{ID: id, Watch: q.watchSetOf(e, q.Holders)}, nil
	case slices.ContainsFunc(ledger.NodeNames(e.Holdings), q.Health.IsDown):
		return Progress{}, ErrSubmitAgain
	}
	plan := need[engine.Plan](q, idKey(planTable, id))
	q.remove(e)
	q.start(e, e.label(), plan)
	return Progress{ID: id, Plan: plan}, nil
}

// Withdraw takes a step out of the queue, or hands back a grant that came too late.
// A refusal stays for a remote launcher, who may not hear of it and call again.
func (q *Queue) Withdraw(token, id int) {
	if e := q.findOwn(token, id); e != nil && (e.Stage != Refused || !e.isRemote()) {
		q.remove(e)
	}
	q.schedule()
}

// Release frees a step's resources. It returns nil if the step is gone, or another's by now.
func (q *Queue) Release(token, id int) *Entry {
	e := q.findOwn(token, id)
	if e != nil {
		q.remove(e)
	}
	q.schedule()
	return e
}

// refuse ends the wait of a step that has not started.
func (q *Queue) refuse(e *Entry, cause error) error {
	q.remove(e)
	e.Stage, e.Holdings, e.Refusal = Refused, nil, protocol.ErrorOf(cause)
	q.add(e)
	return q.launchers.Notify(e.Wakeup, Now)
}

// Identify notes what the real srun made of a running step.
func (q *Queue) Identify(token, id int, as ledger.SlurmStep) error {
	h := q.findOwn(token, id)
	if h == nil || h.Stage != Running {
		return ledger.NotBooked(id)
	}
	l := h.label()
	l.Slurm = &as
	if !as.Renumbered {
		q.NextID = max(q.NextID, as.ID+1)
	}
	h.setLabel(l)
	q.save(h)
	return nil
}
