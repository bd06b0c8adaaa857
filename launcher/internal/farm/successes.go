// What --resume may skip.

package farm

import "hash/maphash"

// successes knows items by their text, so the list may be edited between runs. It keeps
// 128-bit hashes rather than lines, so its size does not depend on their length.
type successes struct {
	numbered bool // the item's number is part of its work
	seeds    [2]maphash.Seed
	unspent  map[[2]uint64]uint32
}

func newSuccesses(templates []string) *successes {
	return &successes{
		numbered: mentions(templates, numberMark),
		seeds:    [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		unspent:  map[[2]uint64]uint32{},
	}
}

func (s *successes) key(item Item) [2]uint64 {
	key := [2]uint64{maphash.String(s.seeds[0], item.Line), maphash.String(s.seeds[1], item.Line)}
	if s.numbered {
		key[0] += uint64(item.Number)
	}
	return key
}

func (s *successes) add(item Item) { s.unspent[s.key(item)]++ }

// claim spends one success on the item, so a line that is listed three times must succeed three times.
func (s *successes) claim(item Item) bool {
	key := s.key(item)
	if s.unspent[key] == 0 {
		return false
	}
	s.unspent[key]--
	return true
}
