package slurm

// This file pictures a node that no agent has looked at, for a dry run before the first step.

import (
	"strconv"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// Guess takes the node to be like the one given, unless Slurm says that it has another shape.
func (s NodeAllocation) Guess(like engine.Node) engine.Node {
	machine := *like.Machine
	if cores := s.Sockets * s.Cores; cores > 0 && (cores != len(machine.Cores) || s.Threads != machine.Cores[0].CPUs.Len()) {
		machine.Cores = s.plainCores()
	}
	gpus := like.GPUs
	if s.NodeCPUs > 0 && s.GPUs != gpus.Len() {
		machine.GPUs, gpus = make([]topology.GPU, s.GPUs), idset.Set{}
		for id := range machine.GPUs {
			machine.GPUs[id], gpus = topology.GPU{Token: strconv.Itoa(id), SlurmID: id}, idset.Range(0, id)
		}
	}
	threads := threadsOf(machine.Cores)
	if s.CPUIDs.Empty() && s.CPUs > 0 {
		threads = threads[:min(s.CPUs, len(threads))]
	}
	return s.Apply(engine.Node{Machine: &machine, CPUs: idset.Of(threads...), GPUs: gpus, MemoryMB: like.MemoryMB})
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
