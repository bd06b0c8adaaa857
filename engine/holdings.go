package engine

import "slices"

// AddHoldings adds what a plan holds to a list that has one holding for each node.
func AddHoldings(held []Holding, plan Plan) []Holding {
	for _, placed := range plan.Nodes {
		at := slices.IndexFunc(held, func(h Holding) bool { return h.Node == placed.Node })
		if at < 0 {
			held = append(held, placed.Holding)
			continue
		}
		sum := &held[at]
		sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(placed.CPUs), sum.GPUs.Union(placed.GPUs), sum.MemoryMB+placed.MemoryMB
	}
	return held
}
