package file

// This file implements ledger.Lessor.

import (
	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
)

// Shrink implements ledger.Lessor.
func (f *Ledger) Shrink(stepID int, keep engine.Holding) error {
	return f.update(func(q *queue.Queue) error { return q.Shrink(f.token, stepID, keep) })
}

// ReserveStepIDs implements ledger.Lessor.
func (f *Ledger) ReserveStepIDs(count int) (first int, err error) {
	err = f.update(func(q *queue.Queue) error {
		first = q.ReserveIDs(count)
		return nil
	})
	return first, err
}

// Wanted implements ledger.Lessor.
func (f *Ledger) Wanted() ([]string, error) { return query(f, (*queue.Queue).Wanted) }

// Announce implements ledger.Lessor.
func (f *Ledger) Announce(farm ledger.Farm) error {
	return f.AnnounceFor(ledger.Ticket{PID: f.pid}, farm)
}

// AnnounceFor is Announce for a client.
func (f *Ledger) AnnounceFor(ticket ledger.Ticket, farm ledger.Farm) error {
	if err := f.own(func() { f.announced = farm.Items > 0 }); err != nil {
		return err
	}
	return f.update(func(q *queue.Queue) error {
		q.Announce(f.token, ticket.PID, farm)
		return nil
	})
}
