package ledger

// This file adds up holdings, node by node.

import (
	"slices"

	"glaunch/engine"
)

// searchesWorthAMap keeps the few look-ups of a small step from paying for a map of a large job.
const searchesWorthAMap = 16

// tally has one holding for each node on which it has anything.
type tally struct {
	Nodes    []engine.Holding
	position map[string]int
	searches int
}

func (t *tally) clone() *tally { return &tally{Nodes: slices.Clone(t.Nodes)} }

func (t *tally) find(node string) int {
	if t.searches++; t.position == nil && min(t.searches, len(t.Nodes)) > searchesWorthAMap {
		t.position = make(map[string]int, len(t.Nodes))
		for index := range t.Nodes {
			t.position[t.Nodes[index].Node] = index
		}
	}
	if t.position == nil {
		return slices.IndexFunc(t.Nodes, func(h engine.Holding) bool { return h.Node == node })
	}
	if index, found := t.position[node]; found {
		return index
	}
	return -1
}

func (t *tally) on(node string) engine.Holding {
	if index := t.find(node); index >= 0 {
		return t.Nodes[index]
	}
	return engine.Holding{Node: node}
}

func (t *tally) add(holdings ...engine.Holding) {
	for _, holding := range holdings {
		if index := t.find(holding.Node); index >= 0 {
			sum := &t.Nodes[index]
			sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(holding.CPUs), sum.GPUs.Union(holding.GPUs), sum.MemoryMB+holding.MemoryMB
		} else if t.Nodes = append(t.Nodes, holding); t.position != nil {
			t.position[holding.Node] = len(t.Nodes) - 1
		}
	}
}

func (t *tally) subtract(holdings ...engine.Holding) {
	for _, holding := range holdings {
		if index := t.find(holding.Node); index >= 0 {
			t.Nodes[index] = without(t.Nodes[index], holding)
		}
	}
	*t = tally{Nodes: slices.DeleteFunc(t.Nodes, isEmpty)}
}

// divide parts holdings into the CPUs and GPUs that the tally has, and the others.
func (t *tally) divide(holdings []engine.Holding) (within, beyond []engine.Holding) {
	for _, holding := range holdings {
		holding.MemoryMB = 0
		rest := without(holding, t.on(holding.Node))
		within, beyond = append(within, without(holding, rest)), append(beyond, rest)
	}
	return slices.DeleteFunc(within, isEmpty), slices.DeleteFunc(beyond, isEmpty)
}

// stack counts holdings in layers: each CPU or GPU goes into the lowest layer that lacks it.
func stack(layers []tally, holdings []engine.Holding) []tally {
	for level := 0; len(holdings) > 0; level++ {
		if level == len(layers) {
			layers = append(layers, tally{})
		}
		within, beyond := layers[level].divide(holdings)
		layers[level].add(beyond...)
		holdings = within
	}
	return layers
}

// unstack takes each CPU or GPU from the highest layer that has it.
func unstack(layers []tally, holdings []engine.Holding) []tally {
	for level := len(layers) - 1; level >= 0 && len(holdings) > 0; level-- {
		within, beyond := layers[level].divide(holdings)
		layers[level].subtract(within...)
		holdings = beyond
	}
	return slices.DeleteFunc(layers, func(layer tally) bool { return len(layer.Nodes) == 0 })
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

// Totals adds up holdings.
func Totals(holdings []engine.Holding) (cpus, gpus int, memoryMB int64) {
	for _, holding := range holdings {
		cpus, gpus, memoryMB = cpus+holding.CPUs.Len(), gpus+holding.GPUs.Len(), memoryMB+holding.MemoryMB
	}
	return cpus, gpus, memoryMB
}

func isEmpty(h engine.Holding) bool { return h.CPUs.Empty() && h.GPUs.Empty() && h.MemoryMB == 0 }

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

func nodeNames(holdings []engine.Holding) []string {
	names := make([]string, len(holdings))
	for index := range holdings {
		names[index] = holdings[index].Node
	}
	return names
}
