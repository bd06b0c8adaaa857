package ledger

// This file lists a job's steps.

import (
	"context"
	"slices"
	"time"

	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/statedir"
)

// Steps implements Inspector. It reaps first, so that the dead are not listed.
func (f *File) Steps() (steps []Step, err error) {
	f.briefly(context.Background(), f.Reap)
	var holders, waiters []*entry
	var farms []*announcement
	demands := map[uint64]*demand{}
	err = f.transact(context.Background(), func(s *state) error {
		holders, waiters = slices.Collect(s.holders()), slices.Collect(s.waiters())
		farms, steps = slices.Collect(scan[announcement](s, farmTable, 0)), nil
		for _, h := range holders {
			steps = append(steps, f.holdingStep(h))
		}
		for d := range s.demands() {
			demands[d.ID] = d
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(steps, waitingSteps(waiters, demands, holders), pendingSteps(farms)), nil
}

// History implements Inspector.
func (f *File) History() ([]Record, error) {
	f.briefly(context.Background(), f.reapHolders)
	if err := f.dir.Restore(); err != nil {
		return nil, err
	}
	return history.ReadRotated(f.dir.Path(statedir.History))
}

func (f *File) holdingStep(h *entry) Step {
	switch {
	case f.isDead(h):
		return newStep(h, Orphaned)
	case h.Stage == granted:
		return newStep(h, Starting)
	}
	return newStep(h, Running)
}

func waitingSteps(waiters []*entry, demands map[uint64]*demand, holders []*entry) (steps []Step) {
	waitsFor := map[uint64][]int{}
	for id, d := range demands {
		waitsFor[id] = holdersOf(d.Claim, slices.Values(holders))
	}
	for _, w := range waiters {
		step := newStep(w, Waiting)
		if d := demands[w.Demand]; d != nil {
			step.Holdings, step.WaitsFor = d.Claim, waitsFor[w.Demand]
		}
		steps = append(steps, step)
	}
	return steps
}

func pendingSteps(farms []*announcement) (steps []Step) {
	for _, sign := range farms {
		steps = append(steps, Step{
			ID: noID, State: Pending, Name: sign.Farm.Name, Command: sign.Farm.Command, PID: sign.PID,
			Submitted: time.Unix(0, sign.Since), Items: sign.Farm.Items,
		})
	}
	slices.SortFunc(steps, func(a, b Step) int { return a.Submitted.Compare(b.Submitted) })
	return steps
}

func newStep(e *entry, state State) Step {
	l := decodeLabel(e.Label)
	step := Step{
		ID: e.ID, State: state, Key: e.Key, Name: l.Name, Command: shorten(l.Command, listedCommandBytes), PID: l.PID, Tasks: l.Tasks,
		Overlap: e.Overlap, HandedOver: l.HandedOver, Slurm: l.Slurm, Lease: l.Lease, TimeLimit: l.TimeLimit,
		Holdings: e.Holdings, Submitted: time.Unix(0, l.Submitted),
	}
	if l.Started != 0 {
		step.Started = time.Unix(0, l.Started)
	}
	return step
}
