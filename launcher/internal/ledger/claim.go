package ledger

// This file works out what a waiting step keeps from the steps that come after it.

import (
	"slices"

	"glaunch/engine"
)

// tally is what is closed to a step, node by node.
type tally struct {
	nodes    []engine.Holding
	position map[string]int
}

func heldTally(s *state) *tally {
	t := &tally{}
	for index := range s.holders {
		if !s.holders[index].overlap {
			t.add(s.holders[index].holdings...)
		}
	}
	return t
}

func (t *tally) on(node string) engine.Holding {
	if position, found := t.position[node]; found {
		return t.nodes[position]
	}
	return engine.Holding{Node: node}
}

func (t *tally) add(holdings ...engine.Holding) {
	for _, holding := range holdings {
		position, found := t.position[holding.Node]
		if !found {
			if t.position == nil {
				t.position = map[string]int{}
			}
			position, t.position[holding.Node] = len(t.nodes), len(t.nodes)
			t.nodes = append(t.nodes, engine.Holding{Node: holding.Node})
		}
		sum := &t.nodes[position]
		sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(holding.CPUs), sum.GPUs.Union(holding.GPUs), sum.MemoryMB+holding.MemoryMB
	}
}

// reserve closes a blocked demand's claim. Where a node is short of what the demand lacks first,
// it closes the rest of that too: a step that needs three CPUs then gathers any three that come
// free, and is not kept waiting by one long step on the three that it claimed.
func (t *tally) reserve(d *demand) {
	for index, claim := range d.claim {
		room := d.room[index]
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

// findClaim returns resources that are enough for a step whatever else is taken: its place in a job that
// only its ancestors use or, for a step that wants its nodes to itself, all of those nodes.
func findClaim(step *BookingRequest, idle *engine.Plan) (claim, room []engine.Holding) {
	for _, node := range idle.Nodes {
		room = append(room, allOf(&step.Allocation.Nodes[node.Index]))
	}
	for _, claim := range [][]engine.Holding{holdingsOf(idle), room} {
		if suffices(step, claim) {
			return claim, room
		}
	}
	room = nil
	for index := range step.Allocation.Nodes {
		room = append(room, allOf(&step.Allocation.Nodes[index]))
	}
	return room, room
}

func suffices(step *BookingRequest, claim []engine.Holding) bool {
	rest := slices.DeleteFunc(Free(&step.Allocation, claim), func(h engine.Holding) bool {
		return h.CPUs.Empty() && h.GPUs.Empty() && h.MemoryMB == 0
	})
	return fits(&step.Allocation, step.Requests, rest)
}

func fits(allocation *engine.Allocation, requests []engine.Request, held []engine.Holding) bool {
	_, err := engine.Place(*allocation, requests, engine.Usage{Held: held})
	return err == nil
}

// Free returns what no step holds on each node of an allocation.
func Free(allocation *engine.Allocation, held []engine.Holding) []engine.Holding {
	var taken tally
	taken.add(held...)
	free := make([]engine.Holding, len(allocation.Nodes))
	for index := range free {
		free[index] = without(allOf(&allocation.Nodes[index]), taken.on(allocation.Nodes[index].Name))
	}
	return free
}

func allOf(node *engine.Node) engine.Holding {
	return engine.Holding{Node: node.Name, CPUs: node.CPUs, GPUs: node.GPUs, MemoryMB: node.MemoryMB}
}

func without(all, taken engine.Holding) engine.Holding {
	return engine.Holding{
		Node: all.Node, CPUs: all.CPUs.Without(taken.CPUs), GPUs: all.GPUs.Without(taken.GPUs),
		MemoryMB: max(0, all.MemoryMB-taken.MemoryMB),
	}
}

func holdingsOf(plan *engine.Plan) []engine.Holding {
	holdings := make([]engine.Holding, len(plan.Nodes))
	for index := range plan.Nodes {
		holdings[index] = plan.Nodes[index].Holding
	}
	return holdings
}
