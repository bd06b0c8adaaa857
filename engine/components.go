package engine

// This file keeps the components of a `:` step out of each other's way.

import "slices"

// closedNodes marks the nodes that belong to other components: those already placed and those named later.
func (s *step) closedNodes(component int, placed []NodePlan) []bool {
	if len(s.requests) == 1 || s.layout == sharedNodes {
		return nil
	}
	closed := make([]bool, len(s.job.Nodes))
	for _, part := range placed {
		closed[part.Index] = true
	}
	for _, later := range s.requests[component+1:] {
		names := newDirectory(s.job, len(later.Hosts))
		for _, host := range later.Hosts {
			if index := names.find(host); index >= 0 {
				closed[index] = true
			}
		}
	}
	return closed
}

// withSiblings adds what the earlier components took to what other steps use.
func (s *step) withSiblings(others loads, component int, placed []NodePlan) loads {
	if s.layout != sharedNodes || len(placed) == 0 {
		return others
	}
	all := loads{}
	for name, load := range others {
		*all.of(name) = *load
	}
	stacked := s.sharing != Booked || slices.ContainsFunc(s.requests, func(r Request) bool { return r.Overcommit })
	for _, part := range placed {
		load := all.of(part.Node)
		load.overlapping = append(slices.Clip(load.overlapping), part.Holding)
		load.memoryMB += part.MemoryMB
		if !stacked {
			load.cpus = load.cpus.Union(part.CPUs)
		}
		// Components that merely repeat the job's request all see its GPUs.
		if s.sharing == Booked && s.requests[component].GPUs.isOwn() && s.requests[part.Tasks[0].Component].GPUs.isOwn() {
			load.gpus = load.gpus.Union(part.GPUs)
		}
	}
	return all
}

// mergeParts leaves one part a node. Ranks stay in order, because components come in order.
func mergeParts(parts []NodePlan, nodes int) []NodePlan {
	merged := make([]NodePlan, 0, len(parts))
	onNode := make([]*NodePlan, nodes)
	for _, part := range parts {
		if first := onNode[part.Index]; first != nil {
			first.absorb(part)
			continue
		}
		merged = append(merged, part)
		onNode[part.Index] = &merged[len(merged)-1]
	}
	return merged
}

func (p *NodePlan) absorb(other NodePlan) {
	if p.Binding != other.Binding || p.Binding == BindNone && !p.CPUs.Equal(other.CPUs) {
		p.Binding = BindCPUList
	}
	p.CPUs, p.GPUs = p.CPUs.Union(other.CPUs), p.GPUs.Union(other.GPUs)
	p.MemoryMB += other.MemoryMB
	p.Tasks = append(p.Tasks, other.Tasks...)
}
