package file

// This file books for remote launchers, whose steps outlive their links for a while.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
)

// BookFor is Book, but goes on where an earlier call with the ticket was left.
func (f *Ledger) BookFor(ctx context.Context, ticket ledger.Ticket, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error) {
	return f.newBooking(ticket, queue.NoID, step, waiting).run(ctx)
}

// RebookFor is Rebook, but goes on where an earlier call with the ticket was left.
func (f *Ledger) RebookFor(ctx context.Context, ticket ledger.Ticket, stepID int, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error) {
	records, historyFile := f.startRecords(stepID)
	booking, err := f.newBooking(ticket, stepID, step, waiting).run(ctx)
	if err != nil && !errors.Is(err, ledger.ErrDetached) && f.owns(stepID) {
		_, _ = f.release(stepID, protocol.Verdicts{}) // it may have failed before it gave anything up
		for index := range records {
			records[index].Running, records[index].Status, records[index].RunSeconds = false, 1, time.Since(records[index].Started).Seconds()
		}
		_ = f.Remember(records, historyFile) // or it would seem to run for ever
	}
	return booking, err
}

// Adopt takes over a client's running step. Of the ticket, only the client and the attempt count.
func (f *Ledger) Adopt(ticket ledger.Ticket, stepID int) error {
	return f.update(func(q *queue.Queue) error {
		if err := q.Adopt(f.owner(ticket), stepID); err != nil {
			return err
		}
		return f.adopt(stepID)
	})
}

// Leave keeps this Ledger's steps for their launcher for no longer than grace, and reports whether it had any.
// No call may be under way, and only Reap and Close may follow.
func (f *Ledger) Leave(grace time.Duration) (hadSteps bool, err error) {
	ids := slices.Concat(slices.Collect(maps.Keys(f.booked)), f.detached, f.unreleased)
	if len(ids) == 0 {
		return false, nil
	}
	err = f.update(func(q *queue.Queue) error {
		q.Expire(f.token, ids, time.Now().Add(grace))
		return nil
	})
	f.announced = false
	for _, id := range ids {
		err = errors.Join(err, f.disown(id))
	}
	return true, err
}
