package engine

// This file gives each task its CPU mask.

import (
	"fmt"

	"glaunch/engine/idset"
)

func (n *nodePlacer) bindCPUs() error {
	if n.binding == BindAuto {
		n.bindEvenly()
		return nil
	}
	n.pickCores()
	n.part.CPUs, n.part.Binding = ownedCPUs(n.cores), n.binding
	if n.isUnconfined() {
		n.part.Binding = BindNone
		n.bindEach(func(int) idset.Set { return n.node.CPUs })
		return nil
	}
	if n.binding == BindUnnamed {
		n.part.Binding = n.automaticUnit()
	}
	switch n.part.Binding {
	case BindCPUList:
		n.bindEach(func(local int) idset.Set { return n.CPUBind.List[local%len(n.CPUBind.List)] })
	case BindNUMAList, BindNUMAByRank:
		return n.bindToListedDomains()
	case BindThreads, BindCores, BindSockets, BindNUMA:
		n.bindToUnits()
	default:
		n.leaveUnbound()
	}
	return nil
}

func (d *demand) isUnconfined() bool {
	return d.job.Defaults.Unconfined && d.CPUBind.Mode == BindUnnamed
}

// automaticUnit picks the binding unit when the user named none: the one that
// the tasks fill exactly. Two sockets of 8 cores take -n2 by socket, -n16 by core.
func (n *nodePlacer) automaticUnit() CPUBindMode {
	switch wanted := len(n.part.Tasks) * n.cpusEach; {
	case n.couldBeSockets(wanted) && wanted == socketDomains(n.node.Machine).wholeIn(n.part.CPUs):
		return BindSockets
	case wanted == len(n.cores):
		return BindCores
	case wanted == countCPUs(n.cores), wanted == n.part.CPUs.Len():
		return BindThreads
	}
	return n.job.Defaults.Fallback
}

// couldBeSockets spares most steps the grouping of the whole machine.
func (n *nodePlacer) couldBeSockets(count int) bool {
	cores := n.node.Machine.Cores
	return count <= cores[len(cores)-1].Socket+1 && n.endsItsSocket(&n.cores[len(n.cores)-1])
}

func (n *nodePlacer) endsItsSocket(c *core) bool {
	cores := n.node.Machine.Cores
	return c.position == len(cores)-1 || cores[c.position+1].Socket != c.Socket
}

func (n *nodePlacer) bindEach(maskOf func(local int) idset.Set) {
	for local := range n.part.Tasks {
		n.part.Tasks[local].CPUs = maskOf(local)
	}
}

func (n *nodePlacer) leaveUnbound() {
	n.part.Binding = BindNone
	n.bindEach(func(int) idset.Set { return n.part.CPUs })
}

// bindToUnits deals threads to the tasks and widens each mask to the unit.
func (n *nodePlacer) bindToUnits() {
	tasks, cpus := len(n.part.Tasks), n.part.CPUs.Len()
	if tasks > cpus {
		n.leaveUnbound()
		return
	}
	n.cpusEach = min(n.cpusEach, cpus/tasks) // less only under -O, where srun counts even the threads that it will not deal
	dealer := n.newDealer(n.dealingAsked())
	n.bindEach(dealer.maskOfNextTask)
	switch n.part.Binding {
	case BindSockets:
		n.widenTo(socketDomains(n.node.Machine))
	case BindNUMA:
		n.widenTo(numaDomains(n.node.Machine))
	}
	if dealer.wrapped && !n.Overcommit && !everyTaskIsServed(n.part.Tasks, n.cpusEach) {
		n.part.Binding = BindThreads
		n.bindEach(n.newDealer(dealing{}).maskOfNextTask)
	}
}

func (n *nodePlacer) widenTo(all domains) {
	reach := n.part.CPUs
	if n.CPUBind.OneThread {
		var first idset.Builder
		for index := range n.cores {
			first.Add(n.cores[index].owned.First())
		}
		reach = first.Take()
	}
	all = all.within(reach)
	n.bindEach(func(local int) idset.Set { return all.widen(n.part.Tasks[local].CPUs) })
}

func (n *nodePlacer) bindToListedDomains() error {
	if n.exact && !n.part.CPUs.Equal(n.node.CPUs) {
		return fmt.Errorf("rank_ldom, map_ldom and mask_ldom need all of %s's CPUs on %s, but the step is exact and takes %d of %d; "+
			"use --cpu-bind=ldoms, or drop -c and --exact", n.job.Name, n.node.Name, n.part.CPUs.Len(), n.node.CPUs.Len())
	}
	all := numaDomains(n.node.Machine).within(n.part.CPUs)
	n.bindEach(func(local int) idset.Set {
		if n.binding == BindNUMAByRank {
			return all[local%len(all)].cpus
		}
		return all.named(n.CPUBind.List[local%len(n.CPUBind.List)])
	})
	for _, task := range n.part.Tasks {
		if task.CPUs.Empty() {
			return fmt.Errorf("--cpu-bind puts task %d on a NUMA node where %s has no CPU; on %s choose among [%s], or use --cpu-bind=ldoms",
				task.Rank, n.job.Name, n.node.Name, all.touchedBy(n.part.CPUs))
		}
	}
	return nil
}

// named returns the CPUs of the given domains. Ids that the machine lacks wrap around.
func (all domains) named(ids idset.Set) (cpus idset.Set) {
	for id := range ids.All() {
		position, known := all.find(id)
		if !known {
			position = id % len(all)
		}
		cpus = cpus.Union(all[position].cpus)
	}
	return cpus
}
