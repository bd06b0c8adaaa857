package ledger

// This file adds up holdings, node by node.

import (
	"cmp"
	"slices"

	"glaunch/engine"
)

// Tally has one holding for each node on which it has anything.
type Tally []engine.Holding

// TallyOf adds up holdings.
func TallyOf(holdings []engine.Holding) (t Tally) {
	t.Add(holdings...)
	return t
}

// find orders names by length first, so that n9 comes before n10 and a job's nodes are added at the end.
func (t Tally) find(node string) (index int, found bool) {
	return slices.BinarySearchFunc(t, node, func(h engine.Holding, node string) int {
		return cmp.Or(len(h.Node)-len(node), cmp.Compare(h.Node, node))
	})
}

// On returns what the tally has on a node.
func (t Tally) On(node string) engine.Holding {
	if index, found := t.find(node); found {
		return t[index]
	}
	return engine.Holding{Node: node}
}

// Add adds holdings.
func (t *Tally) Add(holdings ...engine.Holding) {
	for _, holding := range holdings {
		if index, found := t.find(holding.Node); found {
			sum := &(*t)[index]
			sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(holding.CPUs), sum.GPUs.Union(holding.GPUs), sum.MemoryMB+holding.MemoryMB
			sum.GRES = sum.GRES.Plus(holding.GRES)
		} else {
			*t = slices.Insert(*t, index, holding)
		}
	}
}

// Subtract takes holdings away.
func (t *Tally) Subtract(holdings ...engine.Holding) {
	for _, holding := range holdings {
		if index, found := t.find(holding.Node); found {
			(*t)[index] = Without((*t)[index], holding)
		}
	}
	*t = slices.DeleteFunc(*t, IsEmpty)
}

// Free returns what no step holds on each node of an allocation.
func Free(allocation *engine.Allocation, held []engine.Holding) []engine.Holding {
	taken, free := TallyOf(held), make([]engine.Holding, len(allocation.Nodes))
	for index := range free {
		free[index] = Without(AllOf(&allocation.Nodes[index]), taken.On(allocation.Nodes[index].Name))
	}
	return free
}

// Totals counts what is in holdings.
func Totals(holdings []engine.Holding) (cpus, gpus int, memoryMB int64) {
	for _, holding := range holdings {
		cpus, gpus, memoryMB = cpus+holding.CPUs.Len(), gpus+holding.GPUs.Len(), memoryMB+holding.MemoryMB
	}
	return cpus, gpus, memoryMB
}

// IsEmpty reports whether a holding has nothing.
func IsEmpty(h engine.Holding) bool {
	return h.CPUs.Empty() && h.GPUs.Empty() && h.MemoryMB == 0 && len(h.GRES) == 0
}

// AllOf is all that the job has on a node.
func AllOf(node *engine.Node) engine.Holding {
	return engine.Holding{Node: node.Name, CPUs: node.CPUs, GPUs: node.GPUs, MemoryMB: node.MemoryMB, GRES: node.GRES}
}

// Without is what is left of one holding when another is taken from it.
func Without(all, taken engine.Holding) engine.Holding {
	return engine.Holding{
		Node: all.Node, CPUs: all.CPUs.Without(taken.CPUs), GPUs: all.GPUs.Without(taken.GPUs),
		MemoryMB: max(0, all.MemoryMB-taken.MemoryMB), GRES: all.GRES.Without(taken.GRES),
	}
}

// NodeNames names the nodes of holdings.
func NodeNames(holdings []engine.Holding) []string {
	names := make([]string, len(holdings))
	for index := range holdings {
		names[index] = holdings[index].Node
	}
	return names
}

// Exclude keeps a step off some nodes, and tells whether the rest of the job gives it as many tasks and nodes.
func Exclude(job *engine.Allocation, requests []engine.Request, nodes []string) (narrowed []engine.Request, keepsSize bool) {
	narrowed = slices.Clone(requests)
	for index := range narrowed {
		narrowed[index].Excluded = slices.Concat(narrowed[index].Excluded, nodes)
	}
	whole, _ := engine.Place(*job, requests, engine.Usage{})
	plan, err := engine.Place(*job, narrowed, engine.Usage{})
	return narrowed, err == nil && plan.Tasks == whole.Tasks && len(plan.Nodes) == len(whole.Nodes)
}
