// Choosing the items that start next. All of this runs under the farm's lock.

package farm

import (
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
)

// mostBlocked bounds the shapes that one look tries in vain.
const mostBlocked = 32

func (f *farm) dispatch() {
	switch {
	case f.stopped():
	case f.mixed:
		f.dispatchMixed()
	case f.leases.active || f.startLeasing():
		f.dispatchLeased()
	default:
		f.dispatchAlike(mostSteps)
	}
	if f.backlog.bytes < readAhead/2 && f.paused || f.finished() { // not sooner, or the reader would wake for every item
		nudge(f.wake)
	}
}

func nudge(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// dispatchAlike keeps as many items going as fit the idle job. The ledger places them, and queues them behind other steps.
func (f *farm) dispatchAlike(mostWaiting int) {
	for f.backlog.items > 0 && f.unbooked < mostWaiting {
		s := f.backlog.shapes[0]
		if f.dropLate(s, 0) {
			continue
		}
		if !s.hasRoomFor(len(f.steps)+1, f.Allocation) || !f.affords(s) {
			return
		}
		f.startStep(f.backlog.take(s, 0), nil)
	}
}

// dispatchMixed lets later items pass one that earlier items keep out anyway. Once only later ones are in its way,
// it goes to the ledger, whose queue holds its place. So gaps are filled, and an item is passed by one wave at most.
//
// On 8 cores, with items of 6, 5, 1, 1, 1, ... cores: the 6 starts, and the 1s stream through the two cores
// beside it. When the 6 ends, the 5 is next, and waits for nothing but the 1s that are running then.
func (f *farm) dispatchMixed() {
	for blocked := 0; blocked < min(len(f.backlog.shapes), mostBlocked); {
		s := f.backlog.shapes[blocked]
		if f.dropLate(s, 0) {
			continue
		}
		plan, err := engine.Place(f.Allocation, s.requests, f.heldBefore(s.waiting[0].Number))
		if err != nil {
			blocked++
			continue
		}
		if now, err := engine.Place(f.Allocation, s.requests, f.heldBefore(everyItem)); err == nil {
			plan = now
		} else if s.overlaps {
			return // the ledger would not make it wait
		}
		if !f.affords(s) {
			return
		}
		f.startStep(f.backlog.take(s, 0), addHoldings(nil, plan))
	}
}

const everyItem = 1 << 62

func (f *farm) heldBefore(number int) (usage engine.Usage) {
	for a := range f.steps {
		if a.Number < number {
			usage.Held = append(usage.Held, a.holdings...)
		}
	}
	return usage
}

// affords tells whether the launcher has the descriptors and processes for one more item, and says once if not.
func (f *farm) affords(s *shape) bool {
	switch {
	case len(f.steps) == 0 || f.used+s.share <= f.budget && len(f.steps) < mostSteps:
		return true
	case len(f.steps) < mostSteps:
		f.noteNarrowing(len(f.steps), s.limit+" allows no more")
	default:
		f.noteNarrowing(len(f.steps), "these cannot run in leased cores, and one launcher follows no more steps")
	}
	return false
}

func (f *farm) noteNarrowing(width int, cause string) {
	if !f.narrowed {
		f.narrowed = true
		f.Console.Warning(fmt.Sprintf("only %d items run at once: %s", width, cause))
	}
}

// dropLate leaves an item for the next job if its time limit ends after this one does.
func (f *farm) dropLate(s *shape, at int) bool {
	latest := f.latestStart(s.waiting[at])
	if latest.IsZero() || time.Now().Before(latest) {
		return false
	}
	f.tally.leave(f.backlog.take(s, at).Item)
	return true
}

func (f *farm) latestStart(t *task) time.Time {
	if limit := t.request.TimeLimit; limit > 0 && !f.jobEnd.IsZero() {
		return f.jobEnd.Add(-limit)
	}
	return time.Time{}
}

// nodesToAvoid keeps an item off sick nodes, and a retry off those where it failed, as far as that leaves it a place.
func (f *farm) nodesToAvoid(t *task) []string {
	for _, nodes := range slices.CompactFunc(f.health.avoided(t), slices.Equal) {
		if t.shape.canAvoid(nodes, f.Allocation) {
			return nodes
		}
	}
	return nil
}
