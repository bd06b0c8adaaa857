package file

// This file shows a job's steps, and keeps their history.

import (
	"context"
	"errors"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/sys/statedir"
)

const (
	// Outside a job the history never ends, so it is cut to between one and two of these.
	machineHistoryBytes = 2 << 20
	stepsPerSizeCheck   = 64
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

// History implements ledger.Inspector.
func (f *Ledger) History() ([]ledger.Record, error) {
	f.reapBriefly(context.Background(), f.reapHolders)
	if err := f.dir.Restore(); err != nil {
		return nil, err
	}
	return history.ReadRotated(f.dir.Path(statedir.History))
}

// Remember implements ledger.Lessor. Where the state folder is gone for good, the job's history is too, and History says so.
func (f *Ledger) Remember(records []ledger.Record, historyFile string) (err error) {
	if len(records) == 0 {
		return nil
	}
	all := make([]*ledger.Record, len(records))
	for index := range records {
		all[index] = &records[index]
	}
	if historyFile != "" {
		err = history.Append(historyFile, all...)
	}
	if gone := f.dir.Restore(); gone != nil {
		return err
	}
	path := f.dir.Path(statedir.History)
	err = errors.Join(history.Append(path, all...), err)
	if f.dir.Scope() == statedir.Machine && slices.ContainsFunc(all, func(r *ledger.Record) bool { return r.Step%stepsPerSizeCheck == stepsPerSizeCheck-1 }) {
		err = errors.Join(err, history.Rotate(path, machineHistoryBytes))
	}
	return err
}
