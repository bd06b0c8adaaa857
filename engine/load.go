package engine

// This file sorts the other steps' holdings by node.

import (
	"slices"

	"glaunch/engine/idset"
)

// A load is what other steps do on one node.
type load struct {
	cpus, gpus  idset.Set // closed to this step
	memoryMB    int64
	gres        GRES
	overlapping []Holding // open to this step, but better avoided
}

// loads are by the node's name, so that they cost nothing for idle nodes. nil stands for an idle job.
type loads map[string]*load

func (l loads) on(node *Node) load {
	if found := l[node.Name]; found != nil {
		return *found
	}
	return load{}
}

// of returns a node's load for changing.
func (l loads) of(name string) *load {
	if l[name] == nil {
		l[name] = &load{}
	}
	return l[name]
}

func loadsOf(job *Allocation, usage Usage, sharing Sharing) loads {
	usage.Held = append(slices.Clip(usage.Held), job.Foreign...)
	holdings := len(usage.Held) + len(usage.Shared)
	if holdings == 0 {
		return nil
	}
	all := make(loads, min(holdings, len(job.Nodes)))
	if sharing == Booked {
		all.close(usage.Held)
	} else {
		all.overlap(usage.Held)
	}
	all.overlap(usage.Shared)
	return all
}

func (l loads) close(holdings []Holding) {
	for _, holding := range holdings {
		load := l.of(holding.Node)
		load.cpus, load.gpus = load.cpus.Union(holding.CPUs), load.gpus.Union(holding.GPUs)
		load.memoryMB, load.gres = load.memoryMB+holding.MemoryMB, load.gres.Plus(holding.GRES)
	}
}

func (l loads) overlap(holdings []Holding) {
	for _, holding := range holdings {
		load := l.of(holding.Node)
		load.overlapping = append(load.overlapping, holding)
	}
}

// block reports whether the plan needs anything that is closed.
func (l loads) block(job *Allocation, plan Plan) bool {
	for _, part := range plan.Nodes {
		node := &job.Nodes[part.Index]
		load := l.on(node)
		lacksMemory := node.MemoryMB > 0 && part.MemoryMB > max(node.MemoryMB-load.memoryMB, 0)
		if load.cpus.Meets(part.CPUs) || load.gpus.Meets(part.GPUs) || lacksMemory || !load.leaves(node, part.GRES) {
			return true
		}
	}
	return false
}

func (d *demand) loadOn(node int) load { return d.loads.on(&d.job.Nodes[node]) }

func (l load) isIdle() bool { return l.cpus.Empty() && l.gpus.Empty() && len(l.overlapping) == 0 }

// crowding is how many overlapping steps use each of the node's CPUs, on average.
func (l load) crowding(node *Node) float64 {
	uses := 0
	for _, other := range l.overlapping {
		uses += other.CPUs.Common(node.CPUs)
	}
	return float64(uses) / float64(max(node.CPUs.Len(), 1))
}

func (l load) overlapsOfCore(cpus idset.Set) (count int) {
	for index := range l.overlapping {
		if l.overlapping[index].CPUs.Meets(cpus) {
			count++
		}
	}
	return count
}

func (l load) overlapsOfGPU(gpu int) (count int) {
	for index := range l.overlapping {
		if l.overlapping[index].GPUs.Has(gpu) {
			count++
		}
	}
	return count
}
