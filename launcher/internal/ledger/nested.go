package ledger

// This file refuses the steps, started inside other steps, that would wait for ever.

import (
	"fmt"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

// widestCircle bounds the nested demands among which a circle is looked for.
const widestCircle = 128

// lineage returns the steps that hold resources among the one with the key and those that it runs in.
func (s *state) lineage(key process.StepKey) (ancestors []*entry) {
	for depth := 0; key != 0 && depth < s.Holders; depth++ {
		id, found := s.firstOf(keyTable, uint64(key))
		h := &entry{}
		if !found || !s.get(idKey(holderTable, int(id)), h) {
			break
		}
		if !h.Overlap {
			ancestors = append(ancestors, h)
		}
		key = h.Parent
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
func (s *state) idlePlan(job *engine.Allocation, requests []engine.Request, parent process.StepKey) (engine.Plan, error) {
	ancestors := s.lineage(parent)
	plan, err := s.place(job, requests, engine.Usage{Held: heldBy(ancestors)})
	if err == nil {
		return plan, nil
	}
	if down := s.downIn(job); len(down) > 0 && fits(job, requests, heldBy(ancestors)) {
		err = needsDown(down)
	} else if len(ancestors) > 0 {
		err = fmt.Errorf("this step runs inside %s, which holds what it needs, so it would wait for ever; add --overlap to share those resources",
			nameSteps(idsOf(ancestors)))
	}
	return plan, err
}

// checkCircle refuses a nested step that needs the resources of steps whose own nested steps need its parent's.
// It sets aside the nested demands that can run sooner or later, until the new step fits or none is left that can.
func (s *state) checkCircle(step *BookingRequest) error {
	if s.NestedDemands == 0 || s.NestedDemands > widestCircle {
		return nil
	}
	down := s.downIn(&step.Allocation)
	nested := slices.DeleteFunc(slices.Collect(s.demands()), func(d *demand) bool { return d.Family == 0 })
	for len(nested) > 0 {
		stuck := s.lineage(step.ParentKey)
		for _, d := range nested {
			stuck = append(stuck, s.lineage(d.Family)...)
		}
		slices.SortFunc(stuck, func(a, b *entry) int { return a.ID - b.ID })
		stuck = slices.CompactFunc(stuck, func(a, b *entry) bool { return a.ID == b.ID })
		held, before := append(heldBy(stuck), down...), len(nested)
		if fits(&step.Allocation, step.Requests, held) {
			return nil
		}
		nested = slices.DeleteFunc(nested, func(d *demand) bool {
			job, requests := s.asked(d)
			return fits(job, requests, held)
		})
		if len(nested) == before {
			return busy(nameSteps(idsOf(stuck)) +
				" hold what this step needs, and each waits for a step inside it, so all would wait for ever; add --overlap to the inner steps")
		}
	}
	return nil
}

func heldBy(holders []*entry) (held []engine.Holding) {
	for _, h := range holders {
		held = append(held, h.Holdings...)
	}
	return held
}

func idsOf(entries []*entry) (ids []int) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}
