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

func (s *site) surroundingsOf(gpus []int) []surroundings {
	numa, sockets := numaDomains(s.node.Machine), socketDomains(s.node.Machine)
	all := make([]surroundings, len(gpus))
	for index, gpu := range gpus {
		near := s.node.Machine.GPUs[gpu].Near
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
func (s *site) fineDistance(cpus idset.Set, around surroundings) distance {
	switch distance := s.distance(cpus, around.gpu); {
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
func (s *site) roomiestFirst(gpus []int, count int) []int {
	wanted := len(s.cores)
	if s.exact {
		wanted = min(wanted, len(s.share.Tasks)*ceilDiv(s.cpusEach, s.cores[0].threads))
	}
	var roomy, crowded []int
	left, each := slices.Clone(s.cores), wanted/count
	for _, gpu := range gpus {
		near := cpusNear(s.node, idset.Of(gpu))
		if room := coresAmong(left, near); room == 0 || room < min(each, coresAmong(s.cores, near)) {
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

func (s *site) slotsBeside(gpus []int, slots []slot, count int) (chosen []slot) {
	around := s.surroundingsOf(s.oneGPUForEachRank(gpus, count))
	distanceOf := func(slot, gpu int) distance { return s.fineDistance(slots[slot].cpus, around[gpu]) }
	for index, gpu := range matchEvenly(len(slots), len(around), count, distanceOf) {
		if gpu != unmatched {
			chosen = append(chosen, slots[index])
		}
	}
	return chosen
}

// oneGPUForEachRank lets one GPU stand for each group of neighbours, where ranks get several.
func (s *site) oneGPUForEachRank(gpus []int, ranks int) []int {
	if ranks >= len(gpus) {
		return gpus
	}
	place := func(gpu int) int { return s.node.Machine.GPUs[gpu].Near.First() }
	slices.SortStableFunc(gpus, func(a, b int) int { return cmp.Compare(place(a), place(b)) })
	for rank := range ranks {
		gpus[rank] = gpus[rank*len(gpus)/ranks]
	}
	return gpus[:ranks]
}

// dealGPUsEvenly shares ranks among GPUs, or GPUs among ranks where those are fewer.
func (s *site) dealGPUsEvenly(gpus []int) {
	tasks, around := s.share.Tasks, s.surroundingsOf(gpus)
	fromRank := func(local, gpu int) distance { return s.fineDistance(tasks[local].CPUs, around[gpu]) }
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
