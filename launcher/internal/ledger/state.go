package ledger

// This file is what the lock file holds. A change to its encoding needs a new store.Version.

import (
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/codec"
	"glaunch/launcher/internal/process"
)

type state struct {
	nextID   int
	nextNode int
	notesEnd int // where the next waiter's label goes in the notes file
	holders  []holder
	waiters  queue
	demands  []demand
	// allocations are encoded, since few changes need them. Launchers' affinities may differ.
	allocations []string
}

// holder is a step that has its resources.
type holder struct {
	id       int
	holdings []engine.Holding
	signals  []Signal // sent, and not yet taken by its launcher

	// A step that was granted while it slept has its plan in place of the fields below, until its launcher collects it.
	plan string

	pid         int
	key, parent process.StepKey
	overlap     bool
	label       string
}

// demand is what any number of waiters ask for.
type demand struct {
	allocation int
	requests   string
	family     process.StepKey // the parent's key, if the step is nested in one that holds resources
	// claim is kept from later steps, and is enough for this one. room is all that it may use on those nodes.
	claim, room []engine.Holding
}

func (h *holder) collected() bool { return h.plan == "" }

func (s *state) holder(id int) *holder {
	if index := slices.IndexFunc(s.holders, func(h holder) bool { return h.id == id }); index >= 0 {
		return &s.holders[index]
	}
	return nil
}

func (s *state) removeHolder(id int) {
	s.holders = slices.DeleteFunc(s.holders, func(h holder) bool { return h.id == id })
}

func (s *state) usage() engine.Usage {
	usage := engine.Usage{NextNode: s.nextNode}
	for index := range s.holders {
		if h := &s.holders[index]; h.overlap {
			usage.Shared = append(usage.Shared, h.holdings...)
		} else {
			usage.Held = append(usage.Held, h.holdings...)
		}
	}
	return usage
}

// tidy drops the waiters that are gone, and whatever only they needed.
func (s *state) tidy() {
	s.waiters.pack()
	demands, allocations := keeper[demand]{old: s.demands}, keeper[string]{old: s.allocations}
	for index := range s.waiters {
		s.waiters[index].demand = demands.keep(s.waiters[index].demand)
	}
	for index := range demands.kept {
		demands.kept[index].allocation = allocations.keep(demands.kept[index].allocation)
	}
	s.demands, s.allocations = demands.kept, allocations.kept
	if len(s.waiters) == 0 && !slices.ContainsFunc(s.holders, func(h holder) bool { return !h.collected() }) {
		s.notesEnd = 0
	}
}

// keeper copies the entries of a table that are still in use, and gives their new positions.
type keeper[T any] struct {
	old, kept []T
	numbers   []int // counted from 1
}

func (k *keeper[T]) keep(position int) int {
	if k.numbers == nil {
		k.numbers = make([]int, len(k.old))
	}
	if k.numbers[position] == 0 {
		k.kept = append(k.kept, k.old[position])
		k.numbers[position] = len(k.kept)
	}
	return k.numbers[position] - 1
}

func decodeState(block string) (*state, error) {
	s := &state{}
	if block == "" {
		return s, nil
	}
	if codec.Decode(block, s, describeState) != nil ||
		slices.ContainsFunc(s.waiters, func(w waiter) bool { return uint(w.demand) >= uint(len(s.demands)) }) ||
		slices.ContainsFunc(s.demands, func(d demand) bool {
			return uint(d.allocation) >= uint(len(s.allocations)) || len(d.claim) != len(d.room)
		}) {
		return nil, codec.ErrDamaged
	}
	return s, nil
}

func describeState(c *codec.Coder, s *state) {
	codec.Ints(c, &s.nextID, &s.nextNode, &s.notesEnd)
	codec.Slice(c, &s.holders, describeHolder)
	codec.Slice(c, (*[]waiter)(&s.waiters), describeWaiter)
	codec.Slice(c, &s.demands, describeDemand)
	codec.Slice(c, &s.allocations, codec.String)
}

func describeHolder(c *codec.Coder, h *holder) {
	codec.Ints(c, &h.id, &h.pid)
	codec.Ints(c, &h.key, &h.parent)
	codec.Bool(c, &h.overlap)
	codec.Slice(c, &h.holdings, codec.Holding)
	codec.Slice(c, &h.signals, describeSignal)
	codec.String(c, &h.plan)
	codec.String(c, &h.label)
}

func describeSignal(c *codec.Coder, s *Signal) {
	codec.Int(c, &s.Number)
	codec.Bool(c, &s.FromJob)
}

func describeWaiter(c *codec.Coder, w *waiter) {
	codec.Ints(c, &w.id, &w.count, &w.demand)
	codec.Bool(c, &w.nudged)
}

func describeDemand(c *codec.Coder, d *demand) {
	codec.Int(c, &d.allocation)
	codec.String(c, &d.requests)
	codec.Int(c, &d.family)
	codec.Slice(c, &d.claim, codec.Holding)
	codec.Slice(c, &d.room, codec.Holding)
}
