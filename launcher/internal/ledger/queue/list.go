package queue

// This file shows what is booked.

import (
	"cmp"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

// Usage tells what is booked now. It leaves out dead holders, which keep no step waiting for long.
func (q *Queue) Usage() engine.Usage {
	usage := engine.Usage{Held: q.downAsHeld(), NextNode: q.NextNode, Avoided: q.Bad}
	for h := range q.holders() {
		switch {
		case h.IsDead(q.launchers):
		case h.Overlap:
			usage.Shared = append(usage.Shared, h.Holdings...)
		default:
			usage.Held = append(usage.Held, h.Holdings...)
		}
	}
	return usage
}

// Listing is a copy of the steps. Making a list of it is slow, and so is done after the transaction.
type Listing struct {
	holders, waiters []*Entry
	dead             map[int]bool
	demands          []*demand
	farms            []*announcement
}

// Listing copies the steps.
func (q *Queue) Listing() Listing {
	l := Listing{
		slices.Collect(q.holders()), slices.Collect(scan[Entry](q, waiterTable, 0)), map[int]bool{},
		slices.Collect(q.demands()), slices.Collect(scan[announcement](q, farmTable, 0)),
	}
	for _, h := range l.holders {
		l.dead[h.ID] = h.IsDead(q.launchers)
	}
	return l
}

// Steps lists the holders by id, then the waiters in their order, then the farms.
func (l Listing) Steps() (steps []ledger.Step) {
	for _, h := range l.holders {
		state := ledger.Running
		if l.dead[h.ID] {
			state = ledger.Orphaned
		} else if h.Stage == Granted {
			state = ledger.Starting
		}
		steps = append(steps, h.step(state))
	}
	claims, waitsFor := map[uint64][]engine.Holding{}, map[uint64][]int{}
	for _, d := range l.demands {
		claims[d.ID], waitsFor[d.ID] = d.Claim, holdersOf(d.Claim, slices.Values(l.holders))
	}
	for _, w := range l.waiters {
		step := w.step(ledger.Waiting)
		step.Holdings, step.WaitsFor = claims[w.Demand], waitsFor[w.Demand]
		steps = append(steps, step)
	}
	slices.SortFunc(l.farms, func(a, b *announcement) int { return cmp.Compare(a.Since, b.Since) })
	for _, f := range l.farms {
		steps = append(steps, ledger.Step{
			ID: NoID, State: ledger.Pending, Name: f.Farm.Name, Command: f.Farm.Command, PID: f.PID,
			Submitted: time.Unix(0, f.Since), Items: f.Farm.Items,
		})
	}
	return steps
}

func (e *Entry) step(state ledger.State) ledger.Step {
	l := e.label()
	step := ledger.Step{
		ID: e.ID, State: state, Key: e.Key, Name: l.Name, Command: ledger.ShortCommand(l.Command), PID: l.PID, Tasks: l.Tasks,
		Overlap: e.Overlap, HandedOver: l.HandedOver, Slurm: l.Slurm, Lease: l.Lease, TimeLimit: l.TimeLimit,
		Holdings: e.Holdings, Submitted: time.Unix(0, l.Submitted),
	}
	if l.Started != 0 {
		step.Started = time.Unix(0, l.Started)
	}
	return step
}
