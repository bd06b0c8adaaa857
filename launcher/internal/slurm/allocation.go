package slurm

// This file joins what Slurm says of a node with what a process finds there.

import (
	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// allGPUs is ImpliedGPUs when the job's request is unknown.
const allGPUs = 1 << 20

// NodeAllocation is the job's part of one node, as Slurm counts it. Zero values are unknown.
type NodeAllocation struct {
	Node, Address string
	HetGroup      int
	CPUs          int
	CPUIDs        idset.Set // in Slurm's order (socket, core, thread), not the operating system's
	NodeCPUs      int       // what Slurm counts on the whole node: threads, or at some sites cores
	Sockets       int
	Cores         int // a socket
	Threads       int // a core
	GPUs          int
	ImpliedGPUs   int
	MemoryMB      int64
	Features      []string
}

// Apply narrows and completes what a process of the job has found on the node.
func (s NodeAllocation) Apply(found engine.Node) engine.Node {
	if threads := threadsOf(found.Machine.Cores); found.CPUs.Len() == len(threads) {
		found.CPUs = s.cpusWithoutAffinity(found.Machine.Cores, threads)
	}
	if s.MemoryMB > 0 {
		found.MemoryMB = s.MemoryMB
	}
	found.ImpliedGPUs = min(s.ImpliedGPUs, found.GPUs.Len())
	found.Name, found.Features, found.HetGroup = s.Node, s.Features, s.HetGroup
	return found
}

// IsAllOf tells whether a process sees the whole share, as one under taskset does not.
func (s NodeAllocation) IsAllOf(found engine.Node) bool {
	return found.CPUs.Len() >= min(s.CPUs, len(threadsOf(found.Machine.Cores))) && found.GPUs.Len() >= s.GPUs
}

// cpusWithoutAffinity keeps a job off its neighbours' cores at a site that confines nobody.
func (s NodeAllocation) cpusWithoutAffinity(cores []topology.Core, threads []int) idset.Set {
	var own []int
	for id := range s.CPUIDs.All() {
		switch {
		case id >= s.NodeCPUs:
		case s.NodeCPUs == len(threads):
			own = append(own, threads[id])
		case s.NodeCPUs == len(cores):
			own = append(own, cores[id].CPUs.IDs()...)
		}
	}
	if len(own) == 0 {
		return idset.Of(threads...)
	}
	return idset.Of(own...)
}

func threadsOf(cores []topology.Core) (threads []int) {
	for _, core := range cores {
		threads = append(threads, core.CPUs.IDs()...)
	}
	return threads
}
