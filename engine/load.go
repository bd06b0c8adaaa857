package engine

// This file sorts the other steps' holdings by node.

import "glaunch/engine/idset"

// A load is what other steps do on one node.
type load struct {
	cpus, gpus idset.Set // closed to this step
	memoryMB   int64
	visitors   []Holding // open to this step, but better avoided
}

// loads are by position in the allocation; nil stands for an idle job.
type loads []load

func (l loads) on(node int) load {
	if l == nil {
		return load{}
	}
	return l[node]
}

func loadsOf(job *Allocation, usage Usage, sharing Sharing) loads {
	holdings := len(usage.Held) + len(usage.Shared)
	if holdings == 0 {
		return nil
	}
	all, names := make(loads, len(job.Nodes)), newDirectory(job, holdings)
	if sharing == Booked {
		all.close(usage.Held, names)
	} else {
		all.visit(usage.Held, names)
	}
	all.visit(usage.Shared, names)
	return all
}

func (l loads) close(holdings []Holding, names directory) {
	for _, holding := range holdings {
		if index := names.find(holding.Node); index >= 0 {
			load := &l[index]
			load.cpus, load.gpus = load.cpus.Union(holding.CPUs), load.gpus.Union(holding.GPUs)
			load.memoryMB += holding.MemoryMB
		}
	}
}

func (l loads) visit(holdings []Holding, names directory) {
	for _, holding := range holdings {
		if index := names.find(holding.Node); index >= 0 {
			l[index].visitors = append(l[index].visitors, holding)
		}
	}
}

// block reports whether the plan needs anything that is closed.
func (l loads) block(job *Allocation, plan Plan) bool {
	for _, part := range plan.Nodes {
		load, memoryMB := l.on(part.Index), job.Nodes[part.Index].MemoryMB
		if load.cpus.Meets(part.CPUs) || load.gpus.Meets(part.GPUs) || memoryMB > 0 && part.MemoryMB > max(memoryMB-load.memoryMB, 0) {
			return true
		}
	}
	return false
}

func (l load) isIdle() bool { return l.cpus.Empty() && l.gpus.Empty() && len(l.visitors) == 0 }

// crowding is how many visitors the node's CPUs have on average.
func (l load) crowding(node *Node) float64 {
	uses := 0
	for _, visitor := range l.visitors {
		uses += visitor.CPUs.Common(node.CPUs)
	}
	return float64(uses) / float64(max(node.CPUs.Len(), 1))
}

func (l load) visitorsOfCore(cpus idset.Set) (count int) {
	for index := range l.visitors {
		if l.visitors[index].CPUs.Meets(cpus) {
			count++
		}
	}
	return count
}

func (l load) visitorsOfGPU(gpu int) (count int) {
	for index := range l.visitors {
		if l.visitors[index].GPUs.Has(gpu) {
			count++
		}
	}
	return count
}

// A directory finds nodes by name.
type directory struct {
	nodes  []Node
	byName map[string]int // nil while a search costs less than making it
}

func newDirectory(job *Allocation, lookups int) directory {
	const worthAMap = 16
	names := directory{nodes: job.Nodes}
	if min(lookups, len(job.Nodes)) >= worthAMap {
		names.byName = make(map[string]int, len(job.Nodes))
		for index := range job.Nodes {
			names.byName[job.Nodes[index].Name] = index
		}
	}
	return names
}

// find returns a node's position, or -1.
func (d directory) find(name string) int {
	if d.byName != nil {
		if index, known := d.byName[name]; known {
			return index
		}
		return -1
	}
	for index := range d.nodes {
		if d.nodes[index].Name == name {
			return index
		}
	}
	return -1
}
