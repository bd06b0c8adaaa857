package itemjob

// This file books the steps that an item starts.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

// Near keeps a step that overlaps on the item's resources, if it fits there. Otherwise it would run on those of others.
func (p Part) Near(job step.Ledger) step.Ledger {
	if !p.IsSet() {
		return job
	}
	return near{job, p}
}

type near struct {
	step.Ledger
	Part
}

func (n near) Book(ctx context.Context, wanted protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	whole := wanted.Allocation
	if plan, err := engine.Place(n.Of(whole), wanted.Requests, engine.Usage{}); err == nil && plan.Sharing == engine.Overlapping {
		wanted.Allocation = n.Of(whole)
	}
	booking, err := n.Ledger.Book(ctx, wanted, waiting)
	renumber(&booking.Plan, whole)
	return booking, err
}

// renumber makes a plan for a part of the job one for the whole.
func renumber(plan *engine.Plan, job engine.Allocation) {
	positions := make(map[string]int, len(job.Nodes))
	for index := range job.Nodes {
		positions[job.Nodes[index].Name] = index
	}
	plan.Nodes = slices.Clone(plan.Nodes)
	for index := range plan.Nodes {
		plan.Nodes[index].Index = positions[plan.Nodes[index].Node]
	}
}

// Scope names the state folder of the item's own ledger. Later items on the same resources use it again, so there are few.
func (p Part) Scope() string { return fmt.Sprintf("item-%x", items.Hash(p.described)) }

// Within has an item's steps queue for its resources in a ledger of its own. In the job's ledger, where the item holds those,
// they stand as steps that overlap, and so have their ids, signals and history like any other.
func (p Part) Within(job, own step.Ledger) step.Ledger {
	return &within{Ledger: job, own: own, part: p}
}

type within struct {
	step.Ledger
	own    step.Ledger
	part   Part
	ownIDs sync.Map // by the job's
}

func (w *within) Book(ctx context.Context, wanted protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	return w.book(ctx, wanted, waiting, w.Ledger.Book)
}

func (w *within) Rebook(ctx context.Context, stepID int, wanted protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	if err := w.releaseOwn(stepID, protocol.Outcome{}); err != nil {
		return protocol.Booking{}, err
	}
	return w.book(ctx, wanted, waiting, func(ctx context.Context, shown protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
		return w.Ledger.Rebook(ctx, stepID, shown, waiting)
	})
}

type bookFunc func(context.Context, protocol.BookingRequest, func(string)) (protocol.Booking, error)

func (w *within) book(ctx context.Context, wanted protocol.BookingRequest, waiting func(string), enter bookFunc) (protocol.Booking, error) {
	inner := wanted
	inner.Allocation, inner.HistoryFile = w.part.Of(wanted.Allocation), ""
	booking, err := w.own.Book(ctx, inner, waiting)
	if err != nil {
		return booking, err
	}
	renumber(&booking.Plan, wanted.Allocation)
	wanted.Allocation = Part{held: engine.AddHoldings(nil, booking.Plan)}.Of(wanted.Allocation)
	wanted.Requests = []engine.Request{{
		Tasks: engine.Count{Value: booking.Plan.Tasks}, MinNodes: engine.Count{Value: len(wanted.Allocation.Nodes)},
		Whole: true, Overcommit: true, Sharing: engine.Overlapping,
	}}
	entered, err := enter(ctx, wanted, waiting)
	if err != nil {
		return protocol.Booking{}, errors.Join(err, w.own.Release(booking.StepID, protocol.Outcome{}))
	}
	w.ownIDs.Store(entered.StepID, booking.StepID)
	return protocol.Booking{StepID: entered.StepID, Plan: booking.Plan}, nil
}

func (w *within) Release(stepID int, outcome protocol.Outcome) error {
	return errors.Join(w.Ledger.Release(stepID, outcome), w.releaseOwn(stepID, outcome))
}

func (w *within) releaseOwn(stepID int, outcome protocol.Outcome) error {
	ownID, booked := w.ownIDs.LoadAndDelete(stepID)
	if !booked {
		return nil
	}
	return w.own.Release(ownID.(int), outcome)
}
