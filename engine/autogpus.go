package engine

// This file puts each rank of --cpu-bind=auto beside its GPUs.

import (
	"cmp"
	"slices"

	"glaunch/engine/idset"
)

// surroundings are the CPUs around a GPU, in widening rings.
type surroundings struct {
	gpu                int
	neighbours, socket idset.Set
}

func (n *nodePlacer) surroundingsOf(gpus []int) []surroundings {
	numa, sockets := numaDomains(n.node.Machine), socketDomains(n.node.Machine)
	all := make([]surroundings, len(gpus))
	for index, gpu := range gpus {
		near := n.node.Machine.GPUs[gpu].Near
		socket, own := sockets.widen(near), numa.touchedBy(near)
		var neighbours idset.Set
		for _, domain := range numa {
			if own.Has(domain.id-1) || own.Has(domain.id+1) {
				neighbours = neighbours.Union(domain.cpus.Intersect(socket))
			}
		}
		all[index] = surroundings{gpu, neighbours, socket}
	}
	return all
}

// fineDistance matters where only some NUMA nodes have GPUs, so that not every rank can be beside one.
func (n *nodePlacer) fineDistance(cpus idset.Set, around surroundings) distance {
	switch distance := n.distance(cpus, around.gpu); {
	case distance != far:
		return distance
	case around.neighbours.Meets(cpus):
		return nextDoor
	case around.socket.Meets(cpus):
		return onItsSocket
	}
	return far
}

// roomiestFirst puts last the GPUs whose near cores the ranks of earlier ones will use up.
// Of eight GPUs on two sockets, two ranks of a socket each get 0 and 4.
func (n *nodePlacer) roomiestFirst(gpus []int, count int) []int {
	wanted := len(n.cores)
	if n.exact {
		wanted = min(wanted, len(n.part.Tasks)*ceilDiv(n.cpusEach, n.cores[0].threads))
	}
	var roomy, crowded []int
	left, each := slices.Clone(n.cores), wanted/count
	for _, gpu := range gpus {
		near := cpusNear(n.node, idset.Of(gpu))
		if room := coresAmong(left, near); room == 0 || room < min(each, coresAmong(n.cores, near)) {
			crowded = append(crowded, gpu)
			continue
		}
		first := slices.IndexFunc(left, func(c core) bool { return c.owned.Meets(near) })
		roomy, left = append(roomy, gpu), slices.Delete(left, first, min(first+each, len(left)))
	}
	return append(roomy, crowded...)
}

func coresAmong(cores []core, cpus idset.Set) (count int) {
	for index := range cores {
		if cores[index].owned.Meets(cpus) {
			count++
		}
	}
	return count
}

func (n *nodePlacer) slotsBeside(gpus []int, slots []slot, count int) (chosen []slot) {
	around := n.surroundingsOf(n.oneGPUForEachRank(gpus, count))
	distanceOf := func(slot, gpu int) distance { return n.fineDistance(slots[slot].cpus, around[gpu]) }
	for index, gpu := range matchEvenly(len(slots), len(around), count, distanceOf) {
		if gpu != unmatched {
			chosen = append(chosen, slots[index])
		}
	}
	return chosen
}

// oneGPUForEachRank lets one GPU stand for each group of neighbours, where ranks get several.
func (n *nodePlacer) oneGPUForEachRank(gpus []int, ranks int) []int {
	if ranks >= len(gpus) {
		return gpus
	}
	place := func(gpu int) int { return n.node.Machine.GPUs[gpu].Near.First() }
	slices.SortStableFunc(gpus, func(a, b int) int { return cmp.Compare(place(a), place(b)) })
	for rank := range ranks {
		gpus[rank] = gpus[rank*len(gpus)/ranks]
	}
	return gpus[:ranks]
}

// dealGPUsEvenly divides ranks among GPUs, or GPUs among ranks where those are fewer.
func (n *nodePlacer) dealGPUsEvenly(gpus []int) {
	tasks, around := n.part.Tasks, n.surroundingsOf(gpus)
	fromRank := func(local, gpu int) distance { return n.fineDistance(tasks[local].CPUs, around[gpu]) }
	if len(tasks) >= len(gpus) {
		for local, gpu := range matchEvenly(len(tasks), len(gpus), len(tasks), fromRank) {
			tasks[local].GPUs = idset.Of(gpus[gpu])
		}
		return
	}
	fromGPU := func(gpu, local int) distance { return fromRank(local, gpu) }
	for gpu, local := range matchEvenly(len(gpus), len(tasks), len(gpus), fromGPU) {
		tasks[local].GPUs = tasks[local].GPUs.Union(idset.Of(gpus[gpu]))
	}
}
