package mpiexec

// This file is Open MPI's way to lay ranks out within a node: each is mapped to a unit of
// the hardware, and then bound to the least used unit, of the same kind or another, that meets it.

import (
	"cmp"
	"fmt"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// level is a kind of unit.
type level int

const (
	unspecified level = iota
	threadLevel
	coreLevel
	cacheLevel
	numaLevel
	socketLevel
	nodeLevel // as a binding: none
)

func levelNamed(name string) level {
	return map[string]level{
		"hwthread": threadLevel, "core": coreLevel, "l3cache": cacheLevel, "numa": numaLevel, "socket": socketLevel, "package": socketLevel,
	}[name]
}

func (l level) cpuBind() string {
	return [...]string{threadLevel: "threads", coreLevel: "cores", numaLevel: "ldoms", socketLevel: "sockets", nodeLevel: "none"}[l]
}

// units lists the job's part of a node's units, in the order of the hardware.
func (l level) units(node *engine.Node) (units []idset.Set) {
	places := map[int]int{}
	for index, core := range node.Machine.Cores {
		for cpu := range core.CPUs.Intersect(node.CPUs).All() {
			id := l.idOf(core, index, cpu)
			if _, known := places[id]; !known {
				places[id], units = len(units), append(units, idset.Set{})
			}
			units[places[id]] = units[places[id]].Union(idset.Of(cpu))
		}
	}
	return units
}

func (l level) idOf(core topology.Core, index, cpu int) int {
	return [...]int{threadLevel: cpu, coreLevel: index, cacheLevel: core.Cache, numaLevel: core.NUMA, socketLevel: core.Socket, nodeLevel: 0}[l]
}

type mapping struct {
	unit, binding    level
	perUnit, perNode int    // ppr:N
	width            int    // PE=N
	cpuList          string // -bind-to user:
	byNode           bool
	threadsAreCPUs   bool
	asOpenMPI        bool // glaunch's own options cannot say it
}

func (m *mapping) bindTo(value string) error {
	if list, isList := strings.CutPrefix(value, "user:"); isList && strings.Trim(list, "0123456789,") == "" {
		m.cpuList = "map_cpu:" + list
		return nil
	}
	name, _, _ := strings.Cut(strings.ToLower(value), ":overload-allowed")
	m.binding = levelNamed(name)
	if name == "none" {
		m.binding = nodeLevel
	}
	if m.binding == unspecified {
		return fmt.Errorf("%.60s is not supported; use none, hwthread, core, l3cache, numa or socket", value)
	}
	m.asOpenMPI = m.asOpenMPI || m.binding == cacheLevel
	return nil
}

func (m *mapping) mapBy(value string, oversubscribe *bool) error {
	parts, count := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ':' || r == ',' }), 0
	if len(parts) > 2 && parts[0] == "ppr" {
		if err := parseCount(parts[1], &count); err != nil {
			return err
		}
		parts = parts[2:]
	}
	for _, part := range parts {
		switch width, isWidth := strings.CutPrefix(part, "pe="); {
		case isWidth:
			if err := parseCount(width, &m.width); err != nil {
				return err
			}
		case part == "node" && count > 0:
			m.perNode = count
		case part == "node":
			m.byNode = true
		case levelNamed(part) != unspecified:
			m.unit, m.perUnit = levelNamed(part), count
			m.asOpenMPI = m.asOpenMPI || m.unit != coreLevel || count > 0
		case part == "oversubscribe":
			*oversubscribe = true
		case part == "hwtcpus":
			m.threadsAreCPUs, m.asOpenMPI = true, true
		case part != "slot" || count > 0:
			return fmt.Errorf("%.60s is not supported; see glaunch-mpiexec -help, or use glaunch's own -m", value)
		}
	}
	return nil
}

// cpuLevel is what counts as a slot, and for PE=N.
func (m mapping) cpuLevel() level {
	if m.threadsAreCPUs || m.unit == threadLevel || m.binding == threadLevel && m.width > 0 {
		return threadLevel
	}
	return coreLevel
}

// withDefaults fills in what Open MPI chooses by the size of the job.
func (m mapping) withDefaults(ranks int) mapping {
	usual := socketLevel
	if ranks <= 2 {
		usual = m.cpuLevel()
	}
	if m.width > 0 && (m.unit == unspecified || m.unit <= coreLevel) {
		m.threadsAreCPUs, m.unit = m.cpuLevel() == threadLevel, nodeLevel
	}
	m.unit = cmp.Or(m.unit, usual)
	m.binding = cmp.Or(m.binding, m.unit)
	return m
}

// nodeUnits is a node's units while ranks are mapped to them.
type nodeUnits struct {
	units, cpus []idset.Set
	room        []int // by unit: the ranks that it can take
}

func (m mapping) nodeUnits(node *engine.Node) nodeUnits {
	b := nodeUnits{units: m.unit.units(node), cpus: m.cpuLevel().units(node)}
	for _, unit := range b.units {
		room := 0
		for _, cpu := range b.cpus {
			if cpu.Meets(unit) {
				room++
			}
		}
		room /= max(m.width, 1)
		if m.perUnit > 0 && (room >= m.perUnit || m.width == 0 && room > 0) {
			room = m.perUnit
		}
		b.room = append(b.room, room)
	}
	return b
}

// capacity is how many ranks a node can take, no two of them on one CPU unless ppr says so.
func (m mapping) capacity(node *engine.Node) (ranks int) {
	for _, room := range m.withDefaults(maxCount).nodeUnits(node).room {
		ranks += room
	}
	return ranks
}

// masks binds a node's ranks. More than it can take are left unbound, as Open MPI leaves them.
func (m mapping) masks(node *engine.Node, ranks int) []idset.Set {
	b := m.nodeUnits(node)
	unitOfRank := deal(b.room, ranks, m.perUnit == 0)
	targets, each := m.binding.units(node), 1
	if m.width > 0 {
		targets, each = b.cpus, m.width
	}
	masks, uses := make([]idset.Set, ranks), make([]int, len(targets))
	for rank := range masks {
		if len(unitOfRank) < ranks {
			masks[rank] = node.CPUs
			continue
		}
		for range each {
			best := leastUsed(targets, uses, b.units[unitOfRank[rank]])
			masks[rank] = masks[rank].Union(targets[best])
			uses[best]++
		}
	}
	return masks
}

func leastUsed(targets []idset.Set, uses []int, within idset.Set) (best int) {
	best = -1
	for i, target := range targets {
		if target.Meets(within) && (best < 0 || uses[i] < uses[best]) {
			best = i
		}
	}
	return best
}
