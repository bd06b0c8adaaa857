package ledger

// This file takes a step in, to run at once or to queue, and lets it go.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/bell"
	"glaunch/launcher/internal/ledger/internal/codec"
)

// applicant is one call of Book.
type applicant struct {
	*File
	step    *BookingRequest
	label   label
	id      int
	booking *Booking   // once it may start
	bell    *bell.Bell // while it queues
	outlook outlook
}

// ownStep is a booking of this process.
type ownStep struct {
	holder   holder
	label    label
	listener *listener
}

// Book implements Ledger. A step has its id from the moment it queues, so that it can be cancelled.
func (f *File) Book(ctx context.Context, step BookingRequest, waiting func(reason string)) (Booking, error) {
	label, err := newLabel(&step)
	if err != nil {
		return Booking{}, err
	}
	a := &applicant{File: f, step: &step, label: label}
	if err = f.transact(ctx, a.apply); errors.Is(err, engine.ErrBusy) {
		// No step is turned away because of the dead.
		f.briefly(ctx, f.Reap)
		err = f.transact(ctx, a.apply)
	}
	switch {
	case err != nil:
		return Booking{}, err
	case a.bell != nil:
		return a.wait(ctx, waiting)
	}
	if len(f.deadAmong(a.outlook.holders)) > 0 {
		f.briefly(ctx, f.reapHolders)
	}
	return *a.booking, nil
}

func (a *applicant) apply(s *state) error {
	var usage engine.Usage
	if slices.ContainsFunc(a.step.Requests, func(r engine.Request) bool { return r.Sharing == engine.Booked }) {
		usage = s.usageBehindQueue(s.familyOf(a.step))
	} else {
		usage = s.usage()
	}
	plan, err := engine.Place(a.step.Allocation, a.step.Requests, usage)
	a.id = s.nextID
	s.nextID++
	if errors.Is(err, engine.ErrBusy) {
		return a.enqueue(s)
	}
	if err != nil {
		return err
	}
	a.outlook = outlook{holders: s.sample(a.id)}
	s.nextNode = plan.NextNode
	s.holders = append(s.holders, holder{})
	a.nudgeGuards(s)
	return a.start(s, &s.holders[len(s.holders)-1], plan)
}

// start records the step as running in this process.
func (a *applicant) start(s *state, h *holder, plan engine.Plan) error {
	a.label.tasks, a.label.started = plan.Tasks, time.Now().UnixNano()
	*h = holder{
		id: a.id, holdings: holdingsOf(&plan), signals: h.signals, overlap: plan.Sharing != engine.Booked,
		pid: a.label.pid, key: a.step.Key, parent: a.step.ParentKey, label: a.label.encode(),
	}
	own := &ownStep{holder: *h, label: a.label}
	if err := a.commit(s); err != nil {
		return err
	}
	if err := a.store.TakeToken(a.id); err != nil {
		return a.fault(err)
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.booked[a.id], a.booking = own, &Booking{StepID: a.id, Plan: plan}
	return nil
}

func (a *applicant) enqueue(s *state) error {
	number, err := a.findDemand(s)
	if err != nil {
		return err
	}
	s.waiters = append(s.waiters, waiter{id: a.id, count: 1, demand: number})
	if a.step.Patience != nil && *a.step.Patience <= 0 {
		return gaveUp(s.reason(a.id))
	}
	if s.notesEnd, err = a.writeNote(s.notesEnd, note{a.id, a.label.encode()}); err != nil {
		return err
	}
	if err := a.commit(s); err != nil {
		return err
	}
	a.outlook = s.outlookOf(a.id)
	a.bell, err = bell.Hang(a.waitBell(a.id))
	return a.fault(err)
}

// findDemand returns the position of the step's demand, which it adds unless a waiter has the same.
func (a *applicant) findDemand(s *state) (int, error) {
	allocation := codec.Encode(&a.step.Allocation, codec.Allocation)
	wanted := demand{allocation: slices.Index(s.allocations, allocation), requests: codec.Encode(&a.step.Requests, codec.Requests), family: s.familyOf(a.step)}
	if number := slices.IndexFunc(s.demands, func(d demand) bool {
		return d.allocation == wanted.allocation && d.family == wanted.family && d.requests == wanted.requests
	}); number >= 0 {
		return number, nil
	}
	idle, err := s.idlePlan(a.step)
	if err == nil && wanted.family != 0 && a.step.Patience == nil {
		err = s.checkCircle(a.step)
	}
	if err != nil {
		return 0, err
	}
	if wanted.allocation < 0 {
		wanted.allocation, s.allocations = len(s.allocations), append(s.allocations, allocation)
	}
	wanted.claim, wanted.room = findClaim(a.step, &idle)
	s.demands = append(s.demands, wanted)
	return len(s.demands) - 1, nil
}

// Release implements Ledger. If the file cannot be changed, the step is left as a dead holder, which others reap.
func (f *File) Release(stepID int, outcome Outcome) error {
	own, err := f.disown(stepID)
	if err != nil {
		return err
	}
	record := newRecord(&own.holder, &own.label, outcome)
	err = f.transact(context.Background(), func(s *state) error {
		s.removeHolder(stepID)
		return f.passOn(s)
	})
	if dropped := f.store.DropToken(stepID); err != nil || dropped != nil {
		return errors.Join(err, f.fault(dropped))
	}
	return f.remember(record, own.label.historyFile)
}

func (f *File) disown(stepID int) (*ownStep, error) {
	f.mutex.Lock()
	own := f.booked[stepID]
	delete(f.booked, stepID)
	f.mutex.Unlock()
	if own == nil {
		return nil, notBooked(stepID)
	}
	own.stopListening()
	return own, nil
}

func notBooked(stepID int) error { return fmt.Errorf("step %d is not booked by this process", stepID) }
