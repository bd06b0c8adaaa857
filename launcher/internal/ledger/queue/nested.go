package queue

// This file refuses the steps, started inside other steps, that would wait for ever.

import (
	"fmt"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// widestCycle bounds the nested demands among which a cycle is looked for.
const widestCycle = 128

// ancestry returns the steps that hold resources among the one with the key and those that it runs in.
func (q *Queue) ancestry(key process.StepKey) (ancestors []*Entry) {
	for depth := 0; key != 0 && depth < q.Holders; depth++ {
		id, found := q.firstOf(keyTable, uint64(key))
		h := &Entry{}
		if !found || !q.get(idKey(holderTable, int(id)), h) {
			break
		}
		if !h.Overlap {
			ancestors = append(ancestors, h)
		}
		key = h.Parent
	}
	return ancestors
}

func (q *Queue) familyOf(step *protocol.BookingRequest) process.StepKey {
	if len(q.ancestry(step.ParentKey.Holder())) == 0 {
		return 0
	}
	return step.ParentKey.Holder()
}

// idlePlan places a step as if every step had ended but those that it runs in.
func (q *Queue) idlePlan(job *engine.Allocation, requests []engine.Request, parent process.StepKey) (engine.Plan, error) {
	ancestors := q.ancestry(parent)
	plan, err := q.place(job, requests, engine.Usage{Held: heldBy(ancestors)})
	if err == nil {
		return plan, nil
	}
	if down := q.downIn(job); len(down) > 0 && fits(job, requests, heldBy(ancestors)) {
		err = q.needsDown(down)
	} else if len(ancestors) > 0 {
		err = fmt.Errorf("this step runs inside %s, which holds what it needs, so it would wait for ever; add --overlap to share those resources",
			nameSteps(idsOf(ancestors)))
	}
	return plan, err
}

// checkCycle refuses a nested step that needs the resources of steps whose own nested steps need its parent's.
// It sets aside the nested demands that can run sooner or later, until the new step fits or none is left that can.
func (q *Queue) checkCycle(step *protocol.BookingRequest) error {
	if q.NestedDemands == 0 || q.NestedDemands > widestCycle {
		return nil
	}
	down := q.downIn(&step.Allocation)
	nested := slices.DeleteFunc(slices.Collect(q.demands()), func(d *demand) bool { return d.Family == 0 })
	for len(nested) > 0 {
		stuck := q.ancestry(step.ParentKey.Holder())
		for _, d := range nested {
			stuck = append(stuck, q.ancestry(d.Family)...)
		}
		slices.SortFunc(stuck, func(a, b *Entry) int { return a.ID - b.ID })
		stuck = slices.CompactFunc(stuck, func(a, b *Entry) bool { return a.ID == b.ID })
		held, before := append(heldBy(stuck), down...), len(nested)
		if fits(&step.Allocation, step.Requests, held) {
			return nil
		}
		nested = slices.DeleteFunc(nested, func(d *demand) bool { return fits(q.allocationOf(d), q.requestsOf(d), held) })
		if len(nested) == before {
			return busy(nameSteps(idsOf(stuck)) +
				" hold what this step needs, and each waits for a step inside it, so all would wait for ever; add --overlap to the inner steps")
		}
	}
	return nil
}

func heldBy(holders []*Entry) (held []engine.Holding) {
	for _, h := range holders {
		held = append(held, h.Holdings...)
	}
	return held
}

func idsOf(entries []*Entry) (ids []int) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}
