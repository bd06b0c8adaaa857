package slurm

// This file pictures a node that no agent has looked at, for a dry run before the first step.

import (
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// Guess takes the node to be like the one given, unless Slurm says that it has another shape.
func (s NodeAllocation) Guess(like engine.Node) engine.Node {
	machine, gpus := *like.Machine, like.GPUs
	if s.nodeThreads() > 0 && s.nodeThreads() <= idset.MaxID && !s.hasShapeOf(machine.Cores) {
		machine = topology.Machine{Cores: s.plainCores()}
	}
	if s.NodeCPUs > 0 {
		machine.GPUs, gpus = s.guessGPUs(machine.GPUs)
	}
	if s.CutShort {
		following := idset.Range(s.CPUIDs.Last()+1, s.nodeThreads()-1).Without(s.Reserved)
		s.CPUIDs, s.CutShort = s.CPUIDs.Union(following.Lowest(max(s.threadCount()-s.CPUIDs.Len(), 0))), false
	}
	threads := threadsOf(machine.Cores)
	if s.CPUIDs.Empty() && s.CPUs > 0 {
		threads = threads[:min(s.CPUs, len(threads))]
	}
	return s.Apply(engine.Node{Machine: &machine, CPUs: idset.Of(threads...), GPUs: gpus, MemoryMB: like.MemoryMB})
}

func (s NodeAllocation) hasShapeOf(cores []topology.Core) bool {
	threads := len(threadsOf(cores))
	if s.Threads == 1 {
		return s.nodeThreads() == len(cores) || s.nodeThreads() == threads
	}
	return s.nodeThreads() == threads && s.Sockets*s.Cores == len(cores)
}

// guessGPUs numbers the GPUs as Slurm does, and borrows the hardware of those that the other node has too.
func (s NodeAllocation) guessGPUs(like []topology.GPU) (gpus []topology.GPU, held idset.Set) {
	held = s.heldGPUs()
	if held.Empty() {
		held = idset.Range(0, min(s.GPUs, idset.MaxID)-1)
	}
	for id := range held.Last() + 1 {
		gpu := topology.GPU{Token: strconv.Itoa(id), SlurmID: id, Minor: -1}
		if at := slices.IndexFunc(like, func(other topology.GPU) bool { return other.SlurmID == id }); at >= 0 {
			gpu.Vendor, gpu.Model, gpu.Near = like[at].Vendor, like[at].Model, like[at].Near
		}
		gpus = append(gpus, gpu)
	}
	return gpus, held
}

// plainCores numbers the CPUs as most machines do, with the sibling threads last.
func (s NodeAllocation) plainCores() []topology.Core {
	cores := make([]topology.Core, s.Sockets*s.Cores)
	for index := range cores {
		threads := make([]int, max(s.Threads, 1))
		for thread := range threads {
			threads[thread] = index + thread*len(cores)
		}
		socket := index / s.Cores
		cores[index] = topology.Core{CPUs: idset.Of(threads...), Socket: socket, NUMA: socket, Cache: socket}
	}
	return cores
}
