package slurm

// This file lays Slurm's sockets, cores and threads over the hardware's.

import (
	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

func (s NodeAllocation) nodeThreads() int {
	return min(s.Sockets, idset.MaxID) * min(s.Cores, idset.MaxID) * min(s.Threads, idset.MaxID)
}

func (s NodeAllocation) coresAreCPUs() bool { return s.Threads > 1 && s.NodeCPUs == s.Sockets*s.Cores }

// numberThreads returns the operating system's id of each of Slurm's threads,
// or nil if Slurm's node does not fit the hardware, as under config_overrides.
//
// Where slurm.conf leaves out the hardware's second threads, 26.05 takes the first of every core,
// and 22.05 all those of half the cores. The affinity that Slurm gave the process tells which.
func (s NodeAllocation) numberThreads(hardware []topology.Core, affinity idset.Set) []int {
	threads, size := threadsOf(hardware), s.nodeThreads()
	if size == 0 || size > len(threads) {
		return nil
	}
	if s.Threads == 1 && size == len(hardware) {
		firsts := make([]int, size)
		for index, core := range hardware {
			firsts[index] = core.CPUs.First()
		}
		if affinity.Contains(translate(s.CPUIDs, firsts)) && affinity.Meets(idset.Of(firsts...)) {
			return firsts
		}
	}
	threads = threads[:size]
	if affinity.Meets(idset.Of(threads...)) {
		return threads
	}
	return nil
}

// regroup cuts the threads into Slurm's cores and sockets. Under numa_node_as_socket, a machine
// of 2 sockets with 64 cores becomes one of 8 with 16. NUMA nodes and caches stay as they are.
func (s NodeAllocation) regroup(hardware []topology.Core, threads []int) []topology.Core {
	coreOf := make(map[int]topology.Core, len(threads))
	for _, core := range hardware {
		for cpu := range core.CPUs.All() {
			coreOf[cpu] = core
		}
	}
	cores := make([]topology.Core, s.Sockets*s.Cores)
	for index := range cores {
		own := threads[index*s.Threads:][:s.Threads]
		cores[index] = coreOf[own[0]]
		cores[index].CPUs, cores[index].Socket = idset.Of(own...), index/s.Cores
	}
	return cores
}

// ownCPUs takes the job's record at its word as far as the affinity allows. The affinity alone
// can be too wide: a site may confine nobody, and an unbound step on a whole node has the reserved cores too.
func (s NodeAllocation) ownCPUs(threads []int, affinity idset.Set) idset.Set {
	offered := translate(s.offeredThreads(), threads)
	listed := translate(s.ownThreads(), threads)
	switch {
	case !listed.Empty() && affinity.Contains(listed) && !s.CutShort:
		return listed
	case affinity.Meets(offered):
		return affinity.Intersect(offered)
	}
	return affinity.Intersect(idset.Of(threads...))
}

func (s NodeAllocation) ownThreads() idset.Set { return s.CPUIDs.Without(s.spareThreads()) }

// offeredThreads are those that the job would have with the whole node.
func (s NodeAllocation) offeredThreads() idset.Set {
	return idset.Range(0, s.nodeThreads()-1).Without(s.Reserved).Without(s.spareThreads())
}

// threadCount is how many threads the job's count of CPUs stands for.
func (s NodeAllocation) threadCount() int {
	if s.coresAreCPUs() {
		return s.CPUs * s.Threads
	}
	return s.CPUs
}

// CheckCPUs refuses what Apply has made of a node if neither the job's record nor the affinity has told which CPUs are the job's.
func (s NodeAllocation) CheckCPUs(node engine.Node) error {
	if offered := s.offeredThreads().Len(); s.CutShort && node.CPUs.Len() >= offered && s.threadCount() < offered {
		return &NeedsSrunError{"scontrol cuts the list of the job's CPUs on " + s.Node + " short, and glaunch is not confined to them there"}
	}
	return nil
}

// cpuLimit is for CR_CPU, under which a job's count can end in the middle of a core.
func (s NodeAllocation) cpuLimit(own idset.Set) int {
	if surplus := own.Len() - s.CPUs; s.CPUs > 0 && surplus > 0 && surplus < s.Threads && !s.coresAreCPUs() {
		return s.CPUs
	}
	return 0
}

// spareThreads are taken from the end, socket after socket: the last cores' last threads first.
func (s NodeAllocation) spareThreads() idset.Set {
	var spare idset.Builder
	for taken := range min(s.SpareThreads, s.nodeThreads()) {
		socket, core, thread := taken%s.Sockets, taken/s.Sockets%s.Cores, taken/s.Sockets/s.Cores
		spare.Add(s.nodeThreads() - 1 - (socket*s.Cores+core)*s.Threads - thread)
	}
	return spare.Take()
}

// translate turns Slurm's thread ids into the operating system's.
func translate(ids idset.Set, threads []int) idset.Set {
	var cpus idset.Builder
	for id := range ids.All() {
		if id < len(threads) {
			cpus.Add(threads[id])
		}
	}
	return cpus.Take()
}

func threadsOf(cores []topology.Core) (threads []int) {
	for _, core := range cores {
		threads = append(threads, core.CPUs.IDs()...)
	}
	return threads
}

// TaskSlots is how many tasks of one CPU the job can run on the node. threadsPerCore is the job's limit, or 0.
func (s NodeAllocation) TaskSlots(threadsPerCore int) int {
	if s.coresAreCPUs() {
		threadsPerCore = 1
	}
	cpus := max(s.CPUs, s.CPUIDs.Len())
	if threadsPerCore > 0 && threadsPerCore < s.Threads && s.CPUIDs.Len() > 0 {
		return cpus / s.Threads * threadsPerCore
	}
	return cpus
}

// Confines tells whether a process of the job can use no more cores than the job has CPUs, so that all of them must be the job's.
func (s NodeAllocation) Confines(found engine.Node) bool {
	byCores := topology.Machine{Cores: found.Machine.Cores, CoresAreCPUs: true}
	return s.CPUs == 0 || byCores.CountCPUs(found.CPUs) <= s.CPUs
}
