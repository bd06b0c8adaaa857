package ledger

// This file works out what a waiting step keeps from the steps that come after it.

import (
	"slices"

	"glaunch/engine"
)

// reserve closes a blocked demand's claim. Where a node is short of what the demand lacks first,
// it closes the rest of that too: a step that needs three CPUs then gathers any three that come
// free, and is not kept waiting by one long step on the three that it claimed.
func (t *tally) reserve(d *demand) {
	for index, claim := range d.Claim[:min(len(d.Claim), len(d.Room))] {
		room := d.Room[index]
		free := without(room, t.on(claim.Node))
		switch {
		case free.GPUs.Len() < claim.GPUs.Len():
			claim.GPUs = room.GPUs
		case free.MemoryMB >= claim.MemoryMB && free.CPUs.Len() < claim.CPUs.Len():
			claim.CPUs = room.CPUs
		}
		claim.MemoryMB = min(claim.MemoryMB, free.MemoryMB)
		t.add(claim)
	}
}

func (t *tally) leavesACPU(allocation *engine.Allocation) bool {
	for index := range allocation.Nodes {
		if node := &allocation.Nodes[index]; !t.on(node.Name).CPUs.Contains(node.CPUs) {
			return true
		}
	}
	return false
}

// findClaim sets resources aside that are enough for a demand whatever else is taken: its place in a job
// that only its ancestors use or, for a step that wants its nodes to itself, all of those nodes.
func (s *state) findClaim(d *demand, job *engine.Allocation, requests []engine.Request) error {
	idle, err := s.idlePlan(job, requests, d.Family)
	if err != nil {
		return err
	}
	d.Room = nil
	for _, node := range idle.Nodes {
		d.Room = append(d.Room, allOf(&job.Nodes[node.Index]))
	}
	for _, d.Claim = range [][]engine.Holding{holdingsOf(&idle), d.Room} {
		if fits(job, requests, slices.DeleteFunc(Free(job, d.Claim), isEmpty)) {
			return nil
		}
	}
	d.Room = Free(job, nil)
	d.Claim = d.Room
	return nil
}

func fits(job *engine.Allocation, requests []engine.Request, held []engine.Holding) bool {
	_, err := engine.Place(*job, requests, engine.Usage{Held: held})
	return err == nil
}
