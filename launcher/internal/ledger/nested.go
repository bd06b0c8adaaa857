package ledger

// This file refuses the steps, started inside other steps, that would wait for ever.

import (
	"fmt"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/process"
)

// lineage returns the steps that hold resources among the one with the key and those that it runs in.
func (s *state) lineage(key process.StepKey) (ancestors []*holder) {
	for range s.holders {
		index := slices.IndexFunc(s.holders, func(h holder) bool { return h.key == key })
		if key == 0 || index < 0 {
			break
		}
		if !s.holders[index].overlap {
			ancestors = append(ancestors, &s.holders[index])
		}
		key = s.holders[index].parent
	}
	return ancestors
}

func (s *state) familyOf(step *BookingRequest) process.StepKey {
	if len(s.lineage(step.ParentKey)) == 0 {
		return 0
	}
	return step.ParentKey
}

// idlePlan places a step as if every step had ended but those that it runs in.
func (s *state) idlePlan(step *BookingRequest) (engine.Plan, error) {
	ancestors := s.lineage(step.ParentKey)
	plan, err := engine.Place(step.Allocation, step.Requests, engine.Usage{Held: heldBy(ancestors)})
	if err != nil && len(ancestors) > 0 {
		err = fmt.Errorf("this step runs inside %s, which holds what it needs, so it would wait for ever; add --overlap to share those resources",
			nameSteps(idsOf(ancestors)))
	}
	return plan, err
}

// checkCircle refuses a nested step that needs the resources of steps whose own nested steps need its parent's.
// It sets aside the nested demands that can run sooner or later, until the new step fits or none is left that can.
func (s *state) checkCircle(step *BookingRequest) error {
	k := newWalk(s)
	nested := slices.DeleteFunc(slices.Clone(s.demands), func(d demand) bool { return d.family == 0 })
	for len(nested) > 0 && len(nested) <= maxMisses {
		stuck := s.lineage(step.ParentKey)
		for _, d := range nested {
			stuck = append(stuck, s.lineage(d.family)...)
		}
		slices.SortFunc(stuck, func(a, b *holder) int { return a.id - b.id })
		stuck = slices.Compact(stuck)
		held, before := heldBy(stuck), len(nested)
		if fits(&step.Allocation, step.Requests, held) {
			return nil
		}
		nested = slices.DeleteFunc(nested, func(d demand) bool { return fits(k.allocation(&d), d.decodeRequests(), held) })
		if len(nested) == before {
			return busyError{fmt.Sprintf("%s hold what this step needs, and each waits for a step inside it, so all would wait for ever; add --overlap to the inner steps",
				nameSteps(idsOf(stuck)))}
		}
	}
	return nil
}

func heldBy(holders []*holder) (held []engine.Holding) {
	for _, h := range holders {
		held = append(held, h.holdings...)
	}
	return held
}

func idsOf(holders []*holder) (ids []int) {
	for _, h := range holders {
		ids = append(ids, h.id)
	}
	return ids
}
