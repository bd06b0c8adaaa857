package engine

// This file is --cpu-bind=auto: an equal number of whole cores for each rank, as local as the counts allow.

import (
	"cmp"
	"slices"

	"glaunch/engine/idset"
)

// A piece is what slots are made of: a core, or one thread where cores are too few.
type piece struct {
	core *core
	cpus idset.Set
}

// A slot is the CPUs that one rank could have.
type slot struct {
	pieces []piece
	cpus   idset.Set
	span   int // 0 inside one cache and NUMA node, 1 inside a NUMA node, 2 inside a socket, 3 beyond
	turn   int
}

func (n *nodePlacer) bindEvenly() {
	tasks := len(n.part.Tasks)
	pieces, size := n.pieces()
	slots := n.chooseSlots(cutSlots(pieces, size), min(tasks, len(pieces)))
	n.bindEach(func(local int) idset.Set { return slots[local%len(slots)].cpus }) // wraps only under -O
	if n.exact {
		for _, slot := range slots {
			for _, piece := range slot.pieces {
				piece.core.taken = true
			}
		}
		n.keepCores(func(c *core) bool { return c.taken })
	}
	n.part.CPUs, n.part.Binding = ownedCPUs(n.cores), BindAuto
}

// pieces returns what there is to divide, and how many pieces make a slot.
func (n *nodePlacer) pieces() (pieces []piece, size int) {
	tasks := len(n.part.Tasks)
	size = ceilDiv(n.cpusEach, slices.MinFunc(n.cores, func(a, b core) int { return cmp.Compare(a.threads, b.threads) }).threads)
	if tasks*size <= len(n.cores) {
		pieces = corePieces(n.cores, n.threads)
	} else {
		pieces = threadPieces(n.cores)
		size = max(min(n.cpusEach, len(pieces)/tasks), 1)
	}
	if !n.exact {
		return pieces, max(len(pieces)/tasks, 1)
	}
	return leastUsed(pieces, min(tasks*size, len(pieces))), size
}

func corePieces(cores []core, threads int) []piece {
	pieces := make([]piece, len(cores))
	for index := range cores {
		pieces[index] = piece{&cores[index], cores[index].owned.Lowest(threads)}
	}
	return pieces
}

func threadPieces(cores []core) (pieces []piece) {
	for index := range cores {
		for cpu := range cores[index].counted().All() {
			pieces = append(pieces, piece{&cores[index], idset.Of(cpu)})
		}
	}
	return pieces
}

// leastUsed drops the pieces that more overlapping steps use than use the least used ones that are needed.
func leastUsed(pieces []piece, needed int) []piece {
	overlaps := make([]int, len(pieces))
	for index, piece := range pieces {
		overlaps[index] = piece.core.overlaps
	}
	slices.Sort(overlaps)
	return slices.DeleteFunc(pieces, func(p piece) bool { return p.core.overlaps > overlaps[needed-1] })
}

// cutSlots cuts what slots it can from each cache, then from what is left of each NUMA node, socket and
// the node. Two NUMA nodes of 8 cores give three slots of 5: one in each, and one from the remainders.
func cutSlots(pieces []piece, size int) (slots []slot) {
	slices.SortStableFunc(pieces, comparePlaces)
	for span := range 4 {
		var rest []piece
		for len(pieces) > 0 {
			end := 1
			for end < size && end < len(pieces) && spanOf(pieces[0].core, pieces[end].core) <= span {
				end++
			}
			if end == size {
				slots = append(slots, newSlot(pieces[:end], span))
			} else {
				rest = append(rest, pieces[:end]...)
			}
			pieces = pieces[end:]
		}
		pieces = rest
	}
	return slots
}

func comparePlaces(a, b piece) int {
	return cmp.Or(cmp.Compare(a.core.Socket, b.core.Socket), cmp.Compare(a.core.NUMA, b.core.NUMA),
		cmp.Compare(a.core.Cache, b.core.Cache), cmp.Compare(a.core.position, b.core.position))
}

func spanOf(a, b *core) int {
	switch {
	case a.NUMA == b.NUMA && a.Cache == b.Cache:
		return 0
	case a.NUMA == b.NUMA:
		return 1
	case a.Socket == b.Socket:
		return 2
	}
	return 3
}

func newSlot(pieces []piece, span int) slot {
	cpus := pieces[0].cpus
	for _, piece := range pieces[1:] {
		cpus = cpus.Union(piece.cpus)
	}
	return slot{pieces: pieces, cpus: cpus, span: span}
}

// chooseSlots returns the best slots in hardware order: beside the GPUs, local, and spread out.
func (n *nodePlacer) chooseSlots(slots []slot, count int) []slot {
	if count < len(slots) {
		interleave(slots)
		if gpus := n.part.GPUs.IDs(); len(gpus) > 0 {
			slots = n.slotsBeside(gpus, slots, count)
		}
	}
	slots = slots[:count]
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(comparePlaces(a.pieces[0], b.pieces[0]), cmp.Compare(a.cpus.First(), b.cpus.First()))
	})
	return slots
}

// interleave orders slots so that any first few are the most local, and take cores, caches, NUMA nodes and sockets in turn.
func interleave(slots []slot) {
	for _, groupOf := range []func(*core) int{
		func(c *core) int { return c.position },
		func(c *core) int { return c.Cache },
		func(c *core) int { return c.NUMA },
		func(c *core) int { return c.Socket },
	} {
		turns := map[int]int{}
		for index := range slots {
			group := groupOf(slots[index].pieces[0].core)
			slots[index].turn = turns[group]
			turns[group]++
		}
		slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Or(cmp.Compare(a.span, b.span), cmp.Compare(a.turn, b.turn)) })
	}
}
