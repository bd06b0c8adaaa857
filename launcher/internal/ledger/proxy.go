package ledger

// This file books for a launcher at the other end of a link. Its steps outlive the link and the
// serving process for a while, so that it can take them up again through another.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/sys/statedir"
)

// Grace is how long the steps of a launcher that is out of touch are kept.
const Grace = time.Minute

var (
	// ErrDetached, as the cause of a context's end, leaves a waiter in the queue.
	ErrDetached = errors.New("its launcher is out of touch")
	// ErrNotBooked is the answer about a step that has ended, or is another's.
	ErrNotBooked = errors.New("not booked by this process")

	errSuperseded = errors.New("its launcher has made a newer link")
)

// Ticket names a call of Book or Rebook, which may be made again on a later link.
type Ticket struct {
	Client  uint64 // never 0
	Call    uint64
	Attempt int // counts the client's links
	PID     int // on the client's host
}

func (t Ticket) given() bool { return t.Client != 0 }

func (t Ticket) storeKey() store.Key {
	return store.Key{Table: ticketTable, Group: t.Client, ID: t.Call}
}

func (s *state) entryOf(ticket Ticket) *entry {
	if id := 0; ticket.given() && s.get(ticket.storeKey(), &id) {
		return s.find(id)
	}
	return nil
}

// BookFor is Book, but goes on where an earlier call with the ticket was left.
func (f *File) BookFor(ctx context.Context, ticket Ticket, step BookingRequest, waiting func(reason string)) (Booking, error) {
	a, err := f.newApplicant(ticket, noID, &step)
	if err != nil {
		return Booking{}, err
	}
	return a.run(ctx, waiting)
}

// RebookFor is Rebook, but goes on where an earlier call with the ticket was left.
func (f *File) RebookFor(ctx context.Context, ticket Ticket, stepID int, step BookingRequest, waiting func(reason string)) (booking Booking, err error) {
	a, err := f.newApplicant(ticket, stepID, &step)
	if err == nil {
		booking, err = a.run(ctx, waiting)
	}
	if err != nil && !errors.Is(err, ErrDetached) && f.owns(stepID) {
		_, _ = f.release(stepID) // it may have failed before it gave anything up
	}
	return booking, err
}

// takeOver makes this File a step's owner. The caller saves the entry.
func (f *File) takeOver(e *entry, attempt int) error {
	if attempt < e.Owner.Ticket.Attempt {
		return errSuperseded
	}
	ticket := e.Owner.Ticket
	ticket.Attempt, e.Owner = attempt, f.self
	e.Owner.Ticket = ticket
	return nil
}

func (a *applicant) resume(s *state, e *entry) (err error) {
	if err := a.takeOver(e, a.owner.Ticket.Attempt); err != nil {
		return err
	}
	s.checkEngineVersion()
	a.id, a.label, s.nudgeGuards = e.ID, decodeLabel(e.Label), true
	if e.Stage == running {
		var plan engine.Plan
		s.need(idKey(planTable, e.ID), &plan)
		s.save(e)
		a.booking = &Booking{StepID: e.ID, Plan: plan}
		return a.finish(s, e.ID)
	}
	a.wakeups().Remove(e.Wakeup)
	if a.listener, err = a.listenFor(statedir.WaitFIFO, e); err != nil {
		return err
	}
	e.Wakeup, a.outlook = a.listener.Address, outlook{lookNow: true}
	if s.save(e); e.Stage == queued {
		s.moved = append(s.moved, e.place())
	}
	return a.commit(s)
}

// Adopt takes over a client's running step. Of the ticket, only the client and the attempt count.
func (f *File) Adopt(ticket Ticket, stepID int) error {
	return f.transact(context.Background(), func(s *state) error {
		h := s.find(stepID)
		if h == nil || h.Stage != running || h.Owner.Ticket.Client != ticket.Client {
			return notBooked(stepID)
		}
		if err := f.takeOver(h, ticket.Attempt); err != nil {
			return err
		}
		s.save(h)
		s.nudgeGuards = true
		if err := f.adopt(stepID); err != nil {
			return err
		}
		return f.commit(s)
	})
}

// Leave keeps this File's steps for their launcher for no longer than grace, and reports whether it had any.
// No call may be under way, and only Reap and Close may follow.
func (f *File) Leave(grace time.Duration) (hadSteps bool, err error) {
	ids := slices.Concat(slices.Collect(maps.Keys(f.booked)), f.detached, f.unreleased)
	if len(ids) == 0 {
		return false, nil
	}
	err = f.transact(context.Background(), func(s *state) error {
		for _, id := range ids {
			if e := s.find(id); e != nil && e.Owner.Token == f.self.Token {
				e.Owner.Expires = time.Now().Add(grace).UnixNano()
				s.save(e)
			}
		}
		s.nudgeGuards = true
		return f.commit(s)
	})
	f.announced = false
	for _, id := range ids {
		err = errors.Join(err, f.disown(id))
	}
	return true, err
}
