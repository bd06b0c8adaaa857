package ledger

// This file takes a step in, to run at once or to queue, and lets it go.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/wakeup"
	"glaunch/launcher/internal/sys/statedir"
)

// noID is an applicant's until it has been entered.
const noID = -1

// applicant is one call of Book or Rebook.
type applicant struct {
	*File
	step     *BookingRequest
	owner    owner
	label    label
	id       int
	giveUp   time.Time        // zero for never
	booking  *Booking         // once it may start
	listener *wakeup.Listener // while it queues
	outlook  outlook
	noticed  bool // it has said what it waits for
}

// Book implements Ledger. A step has its id from the moment it queues, so that it can be cancelled.
func (f *File) Book(ctx context.Context, step BookingRequest, waiting func(reason string)) (Booking, error) {
	return f.BookFor(ctx, Ticket{}, step, waiting)
}

// Rebook implements Ledger.
func (f *File) Rebook(ctx context.Context, stepID int, step BookingRequest, waiting func(reason string)) (Booking, error) {
	if !f.owns(stepID) {
		return Booking{}, notBooked(stepID)
	}
	return f.RebookFor(ctx, Ticket{}, stepID, step, waiting)
}

func (f *File) newApplicant(ticket Ticket, id int, step *BookingRequest) (a *applicant, err error) {
	a = &applicant{File: f, step: step, owner: f.self, id: id}
	if a.owner.Ticket = ticket; step.Patience != nil {
		a.giveUp = time.Now().Add(*step.Patience)
	}
	a.label, err = newLabel(step, &a.owner)
	return a, err
}

func (a *applicant) run(ctx context.Context, waiting func(reason string)) (Booking, error) {
	entering := ctx
	if a.owner.Ticket.Attempt > 0 { // it has to take its entry over, if only to withdraw it
		entering = context.WithoutCancel(ctx)
	}
	err := a.transact(entering, func(s *state) error {
		if cause := context.Cause(ctx); errors.Is(cause, ErrDetached) { // the call may have been made again, and be long over
			return cause
		}
		return a.apply(s)
	})
	if errors.Is(err, engine.ErrBusy) && !a.step.Lease && a.id == noID { // no step is turned away because of the dead
		a.briefly(ctx, a.Reap)
		err = a.transact(ctx, a.apply)
	}
	for err == nil && a.booking == nil {
		if err = a.wait(ctx, waiting); errors.Is(err, errApplyAgain) {
			err = a.transact(ctx, a.apply)
		}
	}
	if a.stopListening(); err != nil {
		return Booking{}, err
	}
	if len(a.absentAmong(a.outlook.holders)) > 0 {
		a.briefly(ctx, a.reapHolders)
	}
	return *a.booking, nil
}

func (a *applicant) stopListening() {
	if a.listener != nil {
		a.listener.Close()
		a.listener = nil
	}
}

// apply enters the step. One that has an id gives up what it had, and goes ahead of the queue.
func (a *applicant) apply(s *state) error {
	a.stopListening()
	if e := s.entryOf(a.owner.Ticket); e != nil && (a.id != e.ID || e.Owner.Token != a.self.Token) {
		return a.resume(s, e)
	}
	e := &entry{ID: s.NextID, Owner: a.owner, Key: a.step.Key, Parent: a.step.ParentKey}
	if a.id != noID {
		return a.reapply(s, e)
	}
	if err := a.admit(s, e); err != nil {
		return err
	}
	s.NextID++
	return a.finish(s, e.ID)
}

func (a *applicant) reapply(s *state, e *entry) error {
	e.ID, e.Ahead, s.NextID = a.id, true, max(s.NextID, a.id+1)
	var err error
	if old := s.find(a.id); old != nil {
		if old.Owner.Ticket.Client != a.owner.Ticket.Client {
			return notBooked(a.id)
		}
		s.remove(old)
		e.Signals, e.Listener, a.label.Submitted = old.Signals, old.Listener, decodeLabel(old.Label).Submitted
		if old.Stage == refused {
			err = old.Refusal
		} else if slices.ContainsFunc(old.Signals, func(sent Delivery) bool { return endsAWait(sent.Signal) }) {
			err = cancelled(a.id)
		}
	}
	if err == nil {
		err = a.admit(s, e)
	}
	if a.schedule(s); err != nil {
		_ = a.commit(s) // else it is left as a step whose release failed
		return err
	}
	return a.finish(s, e.ID)
}

// admit lets the step run or queue. It changes nothing if it fails.
func (a *applicant) admit(s *state, e *entry) (err error) {
	plan := engine.Plan{Sharing: engine.Overlapping, NextNode: s.NextNode}
	switch {
	case a.step.HandedOver && len(a.step.Requests) == 0:
	case e.Ahead || !books(a.step.Requests):
		plan, err = s.place(&a.step.Allocation, a.step.Requests, s.usage(&s.Held))
	default:
		plan, err = s.placeBehindQueue(a.step)
	}
	if errors.Is(err, engine.ErrBusy) {
		return a.enqueue(s, e)
	}
	if err == nil {
		a.outlook, s.NextNode = outlook{holders: s.sample()}, plan.NextNode
		a.start(s, e, plan)
	}
	return err
}

// start records the step as running in this process.
func (a *applicant) start(s *state, e *entry, plan engine.Plan) {
	a.label.Tasks, a.label.Started = plan.Tasks, time.Now().UnixNano()
	e.Stage, e.Holdings, e.Overlap = running, holdingsOf(&plan), plan.Sharing != engine.Booked
	e.Label, e.Wakeup, e.Demand = a.label.encode(), wakeup.Address{}, 0
	if s.add(e); e.Owner.Ticket.given() { // the answer may be lost on the way
		s.checkEngineVersion()
		s.put(idKey(planTable, e.ID), &plan)
	}
	a.booking = &Booking{StepID: e.ID, Plan: plan}
}

// finish commits. The token is taken while others are still locked out, and so before a waiter's FIFO is closed.
func (a *applicant) finish(s *state, id int) (err error) {
	if a.booking != nil {
		err = a.adopt(id)
	}
	if err == nil {
		err = a.commit(s)
	}
	if err == nil {
		a.id = id
	} else if a.booking != nil {
		a.booking, _ = nil, a.disown(id)
	}
	return err
}

func (a *applicant) enqueue(s *state, e *entry) (err error) {
	d, known := s.demandOf(a.step)
	if !known {
		err = s.findClaim(d, &a.step.Allocation, a.step.Requests)
	}
	switch {
	case err != nil:
	case passed(a.giveUp) && a.step.Lease:
		err = engine.ErrBusy
	case passed(a.giveUp):
		err = gaveUp(s.reason(e, d))
	case !known && d.Family != 0 && a.step.Patience == nil:
		err = s.checkCircle(a.step)
	}
	if err == nil {
		a.listener, err = a.listenFor(statedir.WaitFIFO, e)
	}
	if err != nil {
		return err
	}
	e.Label, e.Wakeup = a.label.encode(), a.listener.Address
	s.enqueue(e, d)
	a.outlook = s.outlookOf(e, surveyedAtOnce)
	return nil
}

// Identify implements Ledger.
func (f *File) Identify(stepID int, as SlurmStep) error {
	return f.change(stepID, func(s *state, h *entry) error {
		label := decodeLabel(h.Label)
		label.Slurm, s.NextID = &as, max(s.NextID, as.ID+1)
		h.Label = label.encode()
		s.save(h)
		return f.commit(s)
	})
}

// change runs a transaction on one of this File's running steps.
func (f *File) change(stepID int, work func(*state, *entry) error) error {
	return f.transact(context.Background(), func(s *state) error {
		h := s.find(stepID)
		if h == nil || h.Stage != running || h.Owner.Token != f.self.Token {
			return notBooked(stepID)
		}
		return work(s, h)
	})
}

// Release implements Ledger.
func (f *File) Release(stepID int, outcome Outcome) error {
	if !f.owns(stepID) {
		return notBooked(stepID)
	}
	ended, err := f.release(stepID)
	if err != nil || ended == nil {
		return err
	}
	return f.record(ended, outcome, false)
}

// release leaves a step that it cannot remove to this File's next release, or else to be reaped with the File's last step.
func (f *File) release(stepID int) (ended *entry, err error) {
	f.mutex.Lock()
	f.booked[stepID].stop()
	ids := append(f.unreleased, stepID) //nolint:gocritic // the list is taken over
	f.unreleased = nil
	f.mutex.Unlock()
	err = f.transact(context.Background(), func(s *state) error {
		for _, id := range ids {
			if ended = s.find(id); ended != nil && ended.Owner.Token == f.self.Token {
				s.remove(ended)
			} else {
				ended = nil
			}
		}
		return f.passOn(s)
	})
	if err != nil {
		f.mutex.Lock()
		f.unreleased = append(f.unreleased, ids...)
		f.mutex.Unlock()
	}
	return ended, errors.Join(err, f.disown(stepID))
}

func (f *File) owns(stepID int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	_, found := f.booked[stepID]
	return found
}

func (f *File) adopt(stepID int) error {
	return f.own(func() {
		if _, found := f.booked[stepID]; !found {
			f.booked[stepID] = nil
		}
	})
}

func (f *File) disown(stepID int) error {
	return f.own(func() {
		f.booked[stepID].stop()
		delete(f.booked, stepID)
	})
}

func notBooked(stepID int) error { return fmt.Errorf("step %d is %w", stepID, ErrNotBooked) }
