package file

// This file shows a job's steps.

import (
	"context"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
)

// Usage implements ledger.Ledger.
func (f *Ledger) Usage() (engine.Usage, error) { return query(f, (*queue.Queue).Usage) }

// Steps implements ledger.Inspector. It reaps first, so that the dead are not listed.
func (f *Ledger) Steps() ([]ledger.Step, error) {
	f.reapBriefly(context.Background(), f.Reap)
	listing, err := query(f, (*queue.Queue).Listing)
	if err != nil {
		return nil, err
	}
	return listing.Steps(), nil
}
