// Knowing items again by their text.

package items

import "hash/maphash"

// Set holds what --resume may skip, so the list may be edited between runs. It keeps
// 128-bit hashes rather than lines, so its size does not depend on their length.
type Set struct {
	numbered bool // the item's number is part of its work
	seeds    [2]maphash.Seed
	counts   map[[2]uint64]uint32
}

func NewSet(numbered bool) *Set {
	return &Set{numbered, [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[[2]uint64]uint32{}}
}

func (s *Set) key(item Item) [2]uint64 {
	key := [2]uint64{maphash.String(s.seeds[0], item.Line), maphash.String(s.seeds[1], item.Line)}
	if s.numbered {
		key[0] += uint64(item.Number)
	}
	return key
}

func (s *Set) Add(item Item) { s.counts[s.key(item)]++ }

// Take removes the item once, so a line that is listed three times must succeed three times.
func (s *Set) Take(item Item) bool {
	if len(s.counts) == 0 {
		return false
	}
	key := s.key(item)
	if s.counts[key] == 0 {
		return false
	}
	s.counts[key]--
	return true
}
