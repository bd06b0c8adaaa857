package engine

// This file books memory and binds tasks to it.

import (
	"cmp"
	"fmt"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

func (d *demand) restrictByMemory(o *offer, cpus int, freeMB int64) {
	if all := d.job.Nodes[o.node].MemoryMB; all <= 0 || d.booksJobMemory() && freeMB == all { // unknown, or sure to fit
		return
	}
	affords := func(eachMB int64) int { return int(min(max(freeMB, 0)/eachMB, unlimited)) }
	switch memory := d.Memory; {
	case memory.PerNodeMB > 0 && memory.PerNodeMB > freeMB, memory.PerCPUMB > 0 && !d.exact && affords(memory.PerCPUMB) < cpus:
		o.restrict(0, byMemory)
	case memory.PerCPUMB > 0 && affords(memory.PerCPUMB) < cpus:
		o.restrict(affords(memory.PerCPUMB)/d.cpusPerTask, byMemory)
		if d.GPUs.CPUsPerGPU.Given() {
			d.restrictByGPUs(o, affords(memory.PerCPUMB)/d.GPUs.CPUsPerGPU.Value, byMemory)
		}
	case memory.PerGPUMB > 0:
		d.restrictByGPUs(o, affords(memory.PerGPUMB), byMemory)
	}
}

func (d *demand) booksJobMemory() bool { return d.Memory == d.JobMemory }

// memoryOn returns what a step books on a node, and what it may use there. The job's own request never comes to more than the job has.
func (d *demand) memoryOn(node *Node, cpus, gpus int) (bookedMB, limitMB int64) {
	inherited := d.JobMemory.total(cpus, gpus)
	if node.MemoryMB > 0 {
		inherited = min(inherited, node.MemoryMB)
	}
	if d.booksJobMemory() {
		return inherited, inherited
	}
	booked := d.Memory.total(cpus, gpus)
	return booked, cmp.Or(booked, inherited)
}

func (m MemoryRequest) total(cpus, gpus int) int64 {
	switch {
	case m.PerNodeMB > 0:
		return m.PerNodeMB
	case m.PerCPUMB > 0:
		return m.PerCPUMB * int64(cpus)
	}
	return max(m.PerGPUMB, 0) * int64(gpus)
}

func (d *demand) bindMemory(part *NodePlan, machine *topology.Machine) error {
	if d.MemoryBind.Mode == MemoryUnbound {
		return nil
	}
	domains := numaDomains(machine)
	existing := machine.MemoryOnly
	for _, domain := range domains {
		existing = existing.Union(idset.Of(domain.id))
	}
	for local := range part.Tasks {
		task := &part.Tasks[local]
		task.Memory = d.memoryOf(local, task.CPUs, domains)
		if task.Memory.Empty() || !existing.Contains(task.Memory) {
			return fmt.Errorf("--mem-bind gives task %d the NUMA nodes [%s], but %s has [%s]; choose among those, or use --mem-bind=local",
				task.Rank, task.Memory, part.Node, existing)
		}
	}
	return nil
}

func (d *demand) memoryOf(local int, cpus idset.Set, domains domains) idset.Set {
	switch d.MemoryBind.Mode {
	case MemoryByRank:
		return idset.Of(local)
	case MemoryList:
		return d.MemoryBind.List[local%len(d.MemoryBind.List)]
	}
	return domains.touchedBy(cpus)
}
