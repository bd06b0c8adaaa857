package farm

// This file is the scheduler's side of leases: when to begin, and which item goes to which node.

import (
	"slices"
	"time"

	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/lease"
)

// leaseVariable takes the choice away from the rule below.
const leaseVariable = "GLAUNCH_LEASE"

const (
	// A farm leases if it is wider than wideFarm, or once enoughSeen items have ended after less than shortItem on average.
	wideFarm   = 1024
	shortItem  = 50 * time.Millisecond
	enoughSeen = 32

	queueFor     = 50 * time.Millisecond // a worker's queue holds items for so long
	longestQueue = 16                    // for each slot
	lookDown     = 64                    // retries that a node passes over for an item that suits it
)

// pace is how long the latest items took.
type pace struct {
	seen int
	mean time.Duration
}

func (p *pace) note(took time.Duration) {
	p.seen++
	p.mean += (took - p.mean) / time.Duration(min(p.seen, enoughSeen))
}

// leaseIfItPays leaves a slow and narrow farm to ordinary steps, which take their turns in the ledger's queue.
func (s *scheduler) leaseIfItPays() {
	if s.pool != nil || s.newPool == nil || s.backlog.items == 0 {
		return
	}
	first := s.backlog.shapes[0].waiting[0]
	fast := s.pace.seen >= enoughSeen && s.pace.mean < shortItem && s.pending() > 2*enoughSeen
	switch {
	case first.shape.nodes > 1 || first.shape.overlaps || !lease.Suits(&first.request, first.shape.tasks):
		s.newPool = nil
	case s.leasesAtOnce || fast || s.isWide(first.shape):
		s.pool = s.newPool(first.variant)
		s.pool.Want(s.demand())
		s.pool.Start()
	}
}

// isWide tells whether there are both the items and the room for more than ordinary steps should take.
func (s *scheduler) isWide(of *shape) bool {
	most := wideFarm
	if !s.local {
		most = min(most, int(1/of.share)) // a block takes one descriptor for all its items
	}
	if s.pending()+len(s.ordinary) <= most {
		return false
	}
	if of.slots == nil {
		of.slots = new(lease.CountSlots(s.allocation, of.requests, of.tasks))
	}
	return *of.slots > most
}

func (s *scheduler) demand() lease.Demand {
	demand := lease.Demand{
		Ready: s.backlog.items, Pending: s.pending(), ListEnded: s.listEnded,
		Endless: s.backlog.bytes >= readAhead && s.tally.total == unknownTotal,
		Share:   s.budget - s.used, Alone: len(s.ordinary) == 0,
	}
	if s.pace.seen >= enoughSeen && (s.options.Halt.Count == 0 || s.tally.failed == 0) {
		demand.Queue = min(int(queueFor/max(s.pace.mean, 1)), longestQueue)
	}
	for _, n := range s.health.doubtful {
		if n.closed() {
			demand.Avoid = append(demand.Avoid, n.name)
		}
	}
	return demand
}

// nextFor returns the first item that suits a node, or nil.
func (s *scheduler) nextFor(name string) *attempt.Attempt {
	n := s.health.node(name)
	for at := 0; at < min(s.backlog.items, lookDown); {
		alike := s.backlog.shapes[0]
		switch {
		case s.isLate(alike.waiting[at]):
			s.leave(alike, at)
		case s.suits(alike.waiting[at], n):
			r, next := s.newRun(s.backlog.take(alike, at))
			r.enter(n)
			return next
		default:
			at++
		}
	}
	return nil
}

// suits keeps a retry off the nodes where it has failed, and those where everything fails, while there are others.
func (s *scheduler) suits(t *task, n *node) bool {
	nodes := len(s.allocation.Nodes)
	switch {
	case len(t.failedOn) == 0 || nodes == 1:
		return true
	case slices.Contains(t.failedOn, n):
		return len(t.failedOn) == nodes && n != t.failedOn[nodes-1]
	}
	return len(n.failed) < proofsOfSickness || len(s.health.doubtful)+len(t.failedOn) >= nodes
}

// onRound runs as ordinary steps what the leases cannot: only those can queue behind other steps, or go where there is no block.
func (s *scheduler) onRound(shutOut bool) {
	s.due = true
	if s.stopped() {
		return
	}
	if shutOut && s.unbooked == 0 {
		s.dispatchAlike(lookDown)
	}
	for at := 0; at < min(s.backlog.items, lookDown); {
		alike := s.backlog.shapes[0]
		switch t := alike.waiting[at]; {
		case s.isLate(t):
			s.leave(alike, at)
		case len(t.failedOn) > 0 && !s.hasBlockFor(t) && s.unbooked < lookDown && s.affords(alike):
			s.startStep(s.backlog.take(alike, at), nil)
		default:
			at++
		}
	}
}

func (s *scheduler) hasBlockFor(t *task) bool {
	return s.pool.HasBlock(func(name string) bool {
		n := s.health.node(name)
		return !n.closed() && s.suits(t, n)
	})
}
