package farm

// This file chooses the items that start next.

import (
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
)

// mostBlocked bounds the shapes that one dispatch tries in vain.
const mostBlocked = 32

// dispatch follows the events that bring items or room.
func (s *scheduler) dispatch() {
	if !s.due {
		return
	}
	s.due = false
	if !s.stopped() && !s.mixed {
		s.leaseIfItPays()
	}
	switch {
	case s.stopped():
	case s.mixed:
		s.dispatchMixed()
	case s.pool != nil:
		s.pool.Want(s.demand())
		s.pool.Fill(s.nextFor)
	default:
		s.dispatchAlike(mostSteps)
	}
}

// dispatchAlike keeps as many items going as fit the idle job. The ledger places them, and queues them behind other steps.
func (s *scheduler) dispatchAlike(mostWaiting int) {
	for s.backlog.items > 0 && s.unbooked < mostWaiting {
		switch alike := s.backlog.shapes[0]; {
		case s.isLate(alike.waiting[0]):
			s.leave(alike, 0)
		case alike.hasRoomFor(len(s.ordinary)+1, s.allocation) && s.affords(alike):
			s.startStep(s.backlog.take(alike, 0), nil)
		default:
			return
		}
	}
}

// dispatchMixed lets later items pass one that earlier items keep out anyway. Once only later ones are in its way,
// it goes to the ledger, whose queue holds its place. So gaps are filled, and an item is passed by one wave at most.
//
// On 8 cores, with items of 6, 5, 1, 1, 1, ... cores: the 6 starts, and the 1s stream through the two cores
// beside it. When the 6 ends, the 5 is next, and waits for nothing but the 1s that are running then.
func (s *scheduler) dispatchMixed() {
	for blocked := 0; blocked < min(len(s.backlog.shapes), mostBlocked); {
		alike := s.backlog.shapes[blocked]
		if s.isLate(alike.waiting[0]) {
			s.leave(alike, 0)
			continue
		}
		plan, err := engine.Place(s.allocation, alike.requests, s.heldBefore(alike.waiting[0].Number))
		if err != nil {
			blocked++
			continue
		}
		if now, err := engine.Place(s.allocation, alike.requests, s.heldBefore(everyItem)); err == nil {
			plan = now
		} else if blocked > 0 { // in the ledger's queue, it would be a second wave ahead of an earlier item
			blocked++
			continue
		} else if alike.overlaps {
			return // the ledger would not make it wait
		}
		if !s.affords(alike) {
			return
		}
		s.startStep(s.backlog.take(alike, 0), engine.AddHoldings(nil, plan))
	}
}

const everyItem = 1 << 62

func (s *scheduler) heldBefore(number int) (usage engine.Usage) {
	for r := range s.ordinary {
		if r.Number < number {
			usage.Held = append(usage.Held, r.holdings...)
		}
	}
	return usage
}

func (s *scheduler) startStep(t *task, holdings []engine.Holding) {
	r, next := s.newRun(t)
	r.holdings, s.ordinary[r] = holdings, true
	s.used += t.shape.share
	s.unbooked++
	avoid := s.nodesToAvoid(t)
	s.steps.start(next, placement{avoid: avoid, latest: s.latestStart(t), queued: s.mixed || avoid != nil, width: max(len(s.ordinary), t.shape.width)})
}

// affords tells whether the launcher has the descriptors and processes for one more item, and says once if not.
func (s *scheduler) affords(alike *shape) bool {
	used, width := s.used, len(s.ordinary)
	if s.pool != nil {
		used += s.pool.Share()
	}
	switch {
	case width == 0 || used+alike.share <= s.budget && width < mostSteps:
		return true
	case width < mostSteps:
		s.onNarrowed(width, alike.limit+" allows no more")
	default:
		s.onNarrowed(width, "these cannot run in leased cores, and one launcher follows no more steps")
	}
	return false
}

func (s *scheduler) onNarrowed(width int, cause string) {
	if !s.toldNarrow {
		s.toldNarrow = true
		s.console.Warning(fmt.Sprintf("only %d items run at once: %s", width, cause))
	}
}

// isLate tells whether an item's time limit would end after the job does.
func (s *scheduler) isLate(t *task) bool {
	latest := s.latestStart(t)
	return !latest.IsZero() && !time.Now().Before(latest)
}

// leave keeps an item for the next job.
func (s *scheduler) leave(alike *shape, at int) {
	t := s.backlog.take(alike, at)
	s.tally.leave(t.Item)
	s.dismiss(t, 0)
}

func (s *scheduler) latestStart(t *task) time.Time {
	if limit := t.request.TimeLimit; limit > 0 && !s.jobEnd.IsZero() {
		return s.jobEnd.Add(-limit)
	}
	return time.Time{}
}

// nodesToAvoid keeps an item off sick nodes, and a retry off those where it failed, as far as that leaves it a place.
func (s *scheduler) nodesToAvoid(t *task) []string {
	for _, nodes := range slices.CompactFunc(s.health.avoided(t), slices.Equal) {
		if t.shape.canAvoid(nodes, s.allocation) {
			return nodes
		}
	}
	return nil
}
