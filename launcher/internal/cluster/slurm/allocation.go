package slurm

// This file joins what Slurm says of a node with what a process finds there.

import (
	"slices"

	"glaunch/engine"
	"glaunch/engine/idset"
)

// allGPUs is ImpliedGPUs when a step that names none takes all that the job has.
const allGPUs = 1 << 20

// NodeAllocation is the job's part of one node, as Slurm counts it. Zero values are unknown.
//
// Slurm numbers a node's threads socket by socket and core by core, also where it counts a core as one CPU.
// Its sockets, cores and threads are those of slurm.conf, which need not be the hardware's.
type NodeAllocation struct {
	Node, Address string
	HetGroup      int
	Switch        int // see engine.Node
	MemoryMB      int64
	Features      []string
	Binding       engine.CPUBindMode // the node's CpuBind

	NodeCPUs int // on the whole node: threads, or at some sites cores
	Sockets  int
	Cores    int       // a socket
	Threads  int       // a core
	Reserved idset.Set // threads that no job gets

	CPUIDs        idset.Set // the job's threads
	CutShort      bool      // CPUIDs is only their beginning
	CPUs          int       // as Slurm counts the job's
	LosesCPUCount bool      // the controller would drop a step's --cpus-per-task for all of them
	Ports         int       // to reserve for the node's steps
	SpareThreads  int       // --thread-spec, whose threads CPUIDs includes

	Installed      []GRES // on the whole node
	Held           []GRES // by the job
	Asked          []GRES // by the job, for each node
	GPUs           int    // whole ones in Held
	ImpliedGPUs    int
	ImpliedGPUType string
	GPUCores       []idset.Set // each of the node's GPUs' cores in gres.conf

	Slots int // outside Slurm: the most CPUs that a host file allows
}

// Apply turns what a process of the job has found on the node into what srun would place a step on.
func (s NodeAllocation) Apply(found engine.Node) engine.Node {
	machine := *found.Machine
	found.Machine = &machine
	threads := s.numberThreads(machine.Cores, found.CPUs)
	if threads != nil {
		machine.Cores, found.CPUs = s.regroup(machine.Cores, threads), s.ownCPUs(threads, found.CPUs)
	}
	if s.Slots > 0 {
		own := slices.DeleteFunc(threadsOf(machine.Cores), func(cpu int) bool { return !found.CPUs.Has(cpu) })
		found.CPUs = idset.Of(own[:min(s.Slots, len(own))]...)
	}
	machine.CoresAreCPUs = s.coresAreCPUs()
	machine.GPUs = s.describeGPUs(machine.GPUs, threads)
	if s.MemoryMB > 0 {
		found.MemoryMB = s.MemoryMB
	}
	found.CPULimit = s.cpuLimit(found.CPUs)
	found.ImpliedGPUs, found.ImpliedGPUType = min(s.ImpliedGPUs, found.GPUs.Len()), s.ImpliedGPUType
	found.Name, found.Features, found.HetGroup, found.Switch = s.Node, s.Features, s.HetGroup, s.Switch
	found.GRES, found.ImpliedGRES = amountsOf(s.Held), amountsOf(s.Asked)
	return found
}
