package engine

// This file gives each task its CPU mask.

import (
	"fmt"

	"glaunch/engine/idset"
)

func (s *site) bindCPUs() error {
	if s.binding == BindAuto {
		s.bindEvenly()
		return nil
	}
	s.pickCores()
	s.share.CPUs, s.share.Binding = ownedCPUs(s.cores), s.binding
	if s.binding == BindUnnamed {
		s.share.Binding = s.automaticUnit()
	}
	switch s.share.Binding {
	case BindCPUList:
		s.bindEach(func(local int) idset.Set { return s.CPUBind.List[local%len(s.CPUBind.List)] })
	case BindNUMAList, BindNUMAByRank:
		return s.bindToListedDomains()
	case BindThreads, BindCores, BindSockets, BindNUMA:
		s.bindToUnits()
	default:
		s.leaveUnbound()
	}
	return nil
}

// automaticUnit picks the binding unit when the user named none: the one that
// the tasks fill exactly. Two sockets of 8 cores take -n2 by socket, -n16 by core.
func (s *site) automaticUnit() CPUBindMode {
	switch wanted := len(s.share.Tasks) * s.cpusEach; {
	case s.couldBeSockets(wanted) && wanted == socketDomains(s.node.Machine).wholeIn(s.share.CPUs):
		return BindSockets
	case wanted == len(s.cores):
		return BindCores
	case wanted == countCPUs(s.cores):
		return BindThreads
	}
	return s.job.Defaults.Fallback
}

// couldBeSockets spares most steps the grouping of the whole machine.
func (s *site) couldBeSockets(count int) bool {
	cores := s.node.Machine.Cores
	return count <= cores[len(cores)-1].Socket+1 && s.endsItsSocket(&s.cores[len(s.cores)-1])
}

func (s *site) endsItsSocket(c *core) bool {
	cores := s.node.Machine.Cores
	return c.position == len(cores)-1 || cores[c.position+1].Socket != c.Socket
}

func (s *site) bindEach(maskOf func(local int) idset.Set) {
	for local := range s.share.Tasks {
		s.share.Tasks[local].CPUs = maskOf(local)
	}
}

func (s *site) leaveUnbound() {
	s.share.Binding = BindNone
	s.bindEach(func(int) idset.Set { return s.share.CPUs })
}

// bindToUnits deals threads to the tasks and widens each mask to the unit.
func (s *site) bindToUnits() {
	tasks, cpus := len(s.share.Tasks), countCPUs(s.cores)
	if tasks > cpus {
		s.leaveUnbound()
		return
	}
	s.cpusEach = min(s.cpusEach, cpus/tasks) // less only under -O
	dealer := s.newDealer(s.share.Binding, s.startsOnFreshCores())
	s.bindEach(dealer.maskOfNextTask)
	if dealer.wrapped && !everyTaskIsServed(s.share.Tasks, s.cpusEach) {
		s.share.Binding = BindThreads
		s.bindEach(s.newDealer(BindThreads, false).maskOfNextTask)
	}
	switch s.share.Binding {
	case BindSockets:
		s.widenTo(socketDomains(s.node.Machine))
	case BindNUMA:
		s.widenTo(numaDomains(s.node.Machine))
	}
}

// startsOnFreshCores holds for core binding, except that fcyclic tasks which fill whole cores' worth interleave.
func (s *site) startsOnFreshCores() bool {
	return s.wholeCores || s.share.Binding == BindCores && (s.threadOrder() != FullCyclic || s.cpusEach%s.cores[0].threads != 0)
}

func (s *site) widenTo(all domains) {
	reach := s.share.CPUs
	if s.CPUBind.OneThread {
		var first idset.Builder
		for index := range s.cores {
			first.Add(s.cores[index].owned.First())
		}
		reach = first.Take()
	}
	all = all.within(reach)
	s.bindEach(func(local int) idset.Set { return all.widen(s.share.Tasks[local].CPUs) })
}

func (s *site) bindToListedDomains() error {
	if s.exact && !s.share.CPUs.Equal(s.node.CPUs) {
		return fmt.Errorf("rank_ldom, map_ldom and mask_ldom need all of %s's CPUs on %s, but the step is exact and takes %d of %d; "+
			"use --cpu-bind=ldoms, or drop -c and --exact", s.job.Name, s.node.Name, s.share.CPUs.Len(), s.node.CPUs.Len())
	}
	all := numaDomains(s.node.Machine).within(s.share.CPUs)
	s.bindEach(func(local int) idset.Set {
		if s.binding == BindNUMAByRank {
			return all[local%len(all)].cpus
		}
		return all.named(s.CPUBind.List[local%len(s.CPUBind.List)])
	})
	for _, task := range s.share.Tasks {
		if task.CPUs.Empty() {
			return fmt.Errorf("--cpu-bind puts task %d on a NUMA node where %s has no CPU; on %s choose among [%s], or use --cpu-bind=ldoms",
				task.Rank, s.job.Name, s.node.Name, all.touchedBy(s.share.CPUs))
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
