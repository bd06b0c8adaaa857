package queue

// This file works out what a waiting step keeps from the steps that come after it.

import (
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

// reserve adds a blocked demand's claim to what is taken. Where a node is short of what the demand lacks
// first, it adds the rest of that too: a step that needs three CPUs then gathers any three that come
// free, and is not kept waiting by one long step on the three that it claimed.
func reserve(taken *ledger.Tally, d *demand) {
	for index, claim := range d.Claim[:min(len(d.Claim), len(d.Room))] {
		room := d.Room[index]
		free := ledger.Without(room, taken.On(claim.Node))
		switch {
		case free.GPUs.Len() < claim.GPUs.Len():
			claim.GPUs = room.GPUs
		case free.MemoryMB >= claim.MemoryMB && free.CPUs.Len() < claim.CPUs.Len():
			claim.CPUs = room.CPUs
		}
		claim.MemoryMB, claim.GRES = min(claim.MemoryMB, free.MemoryMB), claim.GRES.Without(claim.GRES.Without(free.GRES))
		taken.Add(claim)
	}
}

// findClaim sets resources aside that are enough for a demand whatever else is taken: its place in a job
// that only its ancestors use or, for a step that wants its nodes to itself, all of those nodes.
func (q *Queue) findClaim(d *demand, job *engine.Allocation, requests []engine.Request) error {
	idle, err := q.idlePlan(job, requests, d.Family)
	if err != nil {
		return err
	}
	d.Room = nil
	for _, node := range idle.Nodes {
		d.Room = append(d.Room, ledger.AllOf(&job.Nodes[node.Index]))
	}
	for _, d.Claim = range [][]engine.Holding{holdingsOf(&idle), d.Room} {
		if fits(job, requests, slices.DeleteFunc(ledger.Free(job, d.Claim), ledger.IsEmpty)) {
			return nil
		}
	}
	d.Room = ledger.Free(job, nil)
	d.Claim = d.Room
	return nil
}

func fits(job *engine.Allocation, requests []engine.Request, held []engine.Holding) bool {
	_, err := engine.Place(*job, requests, engine.Usage{Held: held})
	return err == nil
}
