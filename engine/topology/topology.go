// Package topology describes a machine's hardware as flat tables.
package topology

import (
	"slices"

	"glaunch/engine/idset"
)

// Machine is all of a node's hardware, whatever part of it a job has.
type Machine struct {
	Cores []Core // socket by socket, in hardware order
	GPUs  []GPU  // a GPU's id is its position here
	// MemoryOnly are the NUMA nodes that have memory but no core, such as high-bandwidth memory.
	MemoryOnly idset.Set
	// CoresAreCPUs is set where Slurm counts a core, with all its threads, as one CPU.
	CoresAreCPUs bool
}

// HasLayoutOf reports whether the machines differ in nothing that decides a placement.
func (m *Machine) HasLayoutOf(other *Machine) bool {
	sameCore := func(a, b Core) bool {
		return a.Socket == b.Socket && a.NUMA == b.NUMA && a.Cache == b.Cache && a.CPUs.Equal(b.CPUs)
	}
	sameGPU := func(a, b GPU) bool { return a.Model == b.Model && a.Type == b.Type && a.Near.Equal(b.Near) }
	return m == other || slices.EqualFunc(m.Cores, other.Cores, sameCore) && slices.EqualFunc(m.GPUs, other.GPUs, sameGPU) &&
		m.MemoryOnly.Equal(other.MemoryOnly) && m.CoresAreCPUs == other.CoresAreCPUs
}

// CountCPUs is how many CPUs the hardware threads are to Slurm.
func (m *Machine) CountCPUs(threads idset.Set) (count int) {
	if !m.CoresAreCPUs {
		return threads.Len()
	}
	for index := range m.Cores {
		if m.Cores[index].CPUs.Meets(threads) {
			count++
		}
	}
	return count
}

// Core is one physical core.
type Core struct {
	CPUs   idset.Set // its online hardware threads, by the operating system's ids
	Socket int       // counted from 0 without gaps
	NUMA   int       // the operating system's id
	Cache  int       // its last-level cache, counted from 0 across the machine
}

// Vendor decides which variable hides a GPU from a task.
type Vendor string

// The GPU vendors. The zero value is NVIDIA's.
const (
	NVIDIA Vendor = ""
	AMD    Vendor = "amd"
	Intel  Vendor = "intel"
)

// GPU is one device that can be handed to a task: a whole GPU or a MIG instance.
type GPU struct {
	Token   string // what names it in the vendor's visibility variable
	SlurmID int    // its node-wide index, which a device cgroup does not renumber
	Vendor  Vendor
	Model   string
	Type    string // its GRES label, which a site chooses freely; empty when unknown
	UUID    string
	PCI     string
	Minor   int
	Near    idset.Set // the CPUs next to it; empty when unknown
	Links   []int     // NVLinks to each GPU of the machine, by id
}

// GPUVariables says what Slurm does to the vendors' variables on a node, as its gres.conf has it. It leaves all others alone.
type GPUVariables struct {
	Known bool     // false outside Slurm
	Set   []string // to a task's GPUs, and unset for a task without any
	Unset []string
}
