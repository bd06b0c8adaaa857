package ledger

// This file hands free resources to the waiters, first come, first served.
// Whoever frees something does that, so only the waiters that can run are woken.

import (
	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/bell"
	"glaunch/launcher/internal/ledger/internal/codec"
	"glaunch/launcher/internal/process"
)

// maxMisses bounds the placements that one walk tries in vain. Later demands wait for the queue to move.
const maxMisses = 128

// walk goes down the queue once.
type walk struct {
	*state
	// closed is what each family of steps may not take. Family 0, the steps that are not nested, yields
	// to every earlier claim. A nested step yields only to its siblings: others may be waiting for its parent.
	closed  map[process.StepKey]*tally
	blocked []bool // by demand
	decoded []*engine.Allocation
	misses  int
}

func newWalk(s *state) *walk {
	return &walk{state: s, closed: map[process.StepKey]*tally{}, blocked: make([]bool, len(s.demands)), decoded: make([]*engine.Allocation, len(s.allocations))}
}

// passOn commits a change that freed something.
func (f *File) passOn(s *state) error {
	f.schedule(s)
	return f.commit(s)
}

// schedule grants every waiter that fits.
func (f *File) schedule(s *state) {
	if len(s.waiters) == 0 {
		return
	}
	k := newWalk(s)
	for index := 0; index < len(s.waiters) && k.misses < maxMisses; index++ {
		if w := s.waiters[index]; !w.gone && !k.blocked[w.demand] {
			f.offer(k, s.waiters.first(index))
		}
	}
}

func (f *File) offer(k *walk, w *waiter) {
	d := &k.demands[w.demand]
	if !k.closedTo(d.family).leavesACPU(k.allocation(d)) {
		k.block(w.demand)
		return
	}
	if f.dropIfDead(w) {
		return
	}
	plan, err := engine.Place(*k.allocation(d), d.decodeRequests(), k.usageFor(d.family))
	if err != nil || bell.Ring(f.waitBell(w.id), bell.Now) != nil {
		k.misses++
		k.block(w.demand)
		return
	}
	k.grant(w, &plan)
}

func (f *File) dropIfDead(w *waiter) bool {
	if !bell.Manned(f.waitBell(w.id)) {
		bell.Remove(f.waitBell(w.id))
		w.gone = true
	}
	return w.gone
}

func (k *walk) grant(w *waiter, plan *engine.Plan) {
	holdings := holdingsOf(plan)
	k.holders = append(k.holders, holder{id: w.id, holdings: holdings, plan: codec.Encode(plan, codec.Plan)})
	k.nextNode, w.gone = plan.NextNode, true
	for _, closed := range k.closed {
		closed.add(holdings...)
	}
}

// block stands for all the waiters with one demand, so a thousand alike claim no more than one.
func (k *walk) block(number int) {
	d := &k.demands[number]
	k.blocked[number] = true
	k.closedTo(0).reserve(d)
	if d.family != 0 {
		k.closedTo(d.family).reserve(d)
	}
}

func (k *walk) closedTo(family process.StepKey) *tally {
	if k.closed[family] == nil {
		k.closed[family] = heldTally(k.state)
	}
	return k.closed[family]
}

func (k *walk) usageFor(family process.StepKey) engine.Usage {
	usage := engine.Usage{Held: k.closedTo(family).nodes, NextNode: k.nextNode}
	for index := range k.holders {
		if k.holders[index].overlap {
			usage.Shared = append(usage.Shared, k.holders[index].holdings...)
		}
	}
	return usage
}

// usageBehindQueue is what a new step finds. No waiter fits, or it would have been granted.
func (s *state) usageBehindQueue(family process.StepKey) engine.Usage {
	if len(s.waiters) == 0 {
		return s.usage()
	}
	k := newWalk(s)
	for number := range s.demands { // they stand in the order of their first waiters
		k.block(number)
	}
	return k.usageFor(family)
}

// allocation and decodeRequests read what this version wrote under a checksum. Nothing fits a damaged one.
func (k *walk) allocation(d *demand) *engine.Allocation {
	if k.decoded[d.allocation] == nil {
		k.decoded[d.allocation] = &engine.Allocation{}
		if codec.Decode(k.allocations[d.allocation], k.decoded[d.allocation], codec.Allocation) != nil {
			k.decoded[d.allocation] = &engine.Allocation{}
		}
	}
	return k.decoded[d.allocation]
}

func (d *demand) decodeRequests() (requests []engine.Request) {
	if codec.Decode(d.requests, &requests, codec.Requests) != nil {
		return nil
	}
	return requests
}
