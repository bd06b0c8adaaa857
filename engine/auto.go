package engine

// This file is --cpu-bind=auto: an equal share of whole cores for each rank, as local as the counts allow.

import (
	"cmp"
	"slices"

	"glaunch/engine/idset"
)

// A piece is what shares are made of: a core, or one thread where cores are too few.
type piece struct {
	core *core
	cpus idset.Set
}

// A slot is a share that a rank could have.
type slot struct {
	pieces []piece
	cpus   idset.Set
	span   int // 0 inside one cache and NUMA node, 1 inside a NUMA node, 2 inside a socket, 3 beyond
	turn   int
}

func (s *site) bindEvenly() {
	tasks := len(s.share.Tasks)
	pieces, size := s.pieces()
	slots := s.chooseSlots(cutSlots(pieces, size), min(tasks, len(pieces)))
	s.bindEach(func(local int) idset.Set { return slots[local%len(slots)].cpus }) // wraps only under -O
	if s.exact {
		for _, slot := range slots {
			for _, piece := range slot.pieces {
				piece.core.taken = true
			}
		}
		s.keepCores(func(c *core) bool { return c.taken })
	}
	s.share.CPUs, s.share.Binding = ownedCPUs(s.cores), BindAuto
}

// pieces returns what there is to share, and how many pieces make a share.
func (s *site) pieces() (pieces []piece, size int) {
	tasks := len(s.share.Tasks)
	size = ceilDiv(s.cpusEach, slices.MinFunc(s.cores, func(a, b core) int { return cmp.Compare(a.threads, b.threads) }).threads)
	if tasks*size <= len(s.cores) {
		pieces = corePieces(s.cores)
	} else {
		pieces = threadPieces(s.cores)
		size = max(min(s.cpusEach, len(pieces)/tasks), 1)
	}
	if !s.exact {
		return pieces, max(len(pieces)/tasks, 1)
	}
	return quietest(pieces, min(tasks*size, len(pieces))), size
}

func corePieces(cores []core) []piece {
	pieces := make([]piece, len(cores))
	for index := range cores {
		pieces[index] = piece{&cores[index], cores[index].counted()}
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

// quietest drops the pieces that have more visitors than the needed number of the quietest do.
func quietest(pieces []piece, needed int) []piece {
	visitors := make([]int, len(pieces))
	for index, piece := range pieces {
		visitors[index] = piece.core.visitors
	}
	slices.Sort(visitors)
	return slices.DeleteFunc(pieces, func(p piece) bool { return p.core.visitors > visitors[needed-1] })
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
func (s *site) chooseSlots(slots []slot, count int) []slot {
	if count < len(slots) {
		interleave(slots)
		if gpus := s.share.GPUs.IDs(); len(gpus) > 0 {
			slots = s.slotsBeside(gpus, slots, count)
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
