package engine

// This file groups a machine's CPUs by socket or NUMA node.

import (
	"cmp"
	"slices"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// A domain is a socket or a NUMA node with all its CPUs.
type domain struct {
	id   int
	cpus idset.Set
}

// domains are in the order of their ids.
type domains []domain

func socketDomains(machine *topology.Machine) domains {
	return domainsBy(machine, func(core *topology.Core) int { return core.Socket })
}

func numaDomains(machine *topology.Machine) domains {
	return domainsBy(machine, func(core *topology.Core) int { return max(core.NUMA, 0) })
}

func domainsBy(machine *topology.Machine, idOf func(*topology.Core) int) domains {
	var all domains
	var run idset.Builder
	for index := range machine.Cores {
		id := idOf(&machine.Cores[index])
		run.AddAll(machine.Cores[index].CPUs)
		if index+1 < len(machine.Cores) && idOf(&machine.Cores[index+1]) == id {
			continue
		}
		position, known := all.find(id)
		if !known {
			all = slices.Insert(all, position, domain{id: id})
		}
		all[position].cpus = all[position].cpus.Union(run.Take())
	}
	return all
}

func (all domains) find(id int) (position int, known bool) {
	return slices.BinarySearchFunc(all, id, func(domain domain, id int) int { return cmp.Compare(domain.id, id) })
}

// touchedBy returns the ids of the domains that have any of the CPUs.
func (all domains) touchedBy(cpus idset.Set) idset.Set {
	var ids idset.Builder
	for _, domain := range all {
		if domain.cpus.Meets(cpus) {
			ids.Add(domain.id)
		}
	}
	return ids.Take()
}

// widen returns all the CPUs of the domains that have any of the given ones.
func (all domains) widen(cpus idset.Set) (wide idset.Set) {
	for _, domain := range all {
		if domain.cpus.Meets(cpus) {
			wide = wide.Union(domain.cpus)
		}
	}
	return wide
}

// within cuts each domain down to the given CPUs, in place.
func (all domains) within(cpus idset.Set) domains {
	for index := range all {
		all[index].cpus = all[index].cpus.Intersect(cpus)
	}
	return all
}

// wholeIn counts the domains that the CPUs make up, or returns 0 if they have only a part of one.
func (all domains) wholeIn(cpus idset.Set) (count int) {
	for _, domain := range all {
		switch {
		case cpus.Contains(domain.cpus):
			count++
		case cpus.Meets(domain.cpus):
			return 0
		}
	}
	return count
}
