// Package idset holds sets of small non-negative ids: CPUs, GPUs and NUMA nodes.
package idset

import (
	"iter"
	"math/bits"
	"slices"
)

// MaxID is the highest id that text may name.
const MaxID = 1<<16 - 1

// Set is an immutable set of ids, so copies may share it freely. The zero value is empty.
type Set struct {
	words []uint64 // never ends in a zero word
}

// Of returns the set of the given ids.
func Of(ids ...int) Set {
	if len(ids) == 0 {
		return Set{}
	}
	words := make([]uint64, slices.Max(ids)/64+1)
	for _, id := range ids {
		words[id/64] |= 1 << (id % 64)
	}
	return Set{words}
}

// Range returns the ids from first to last, both included.
func Range(first, last int) Set {
	if last < first {
		return Set{}
	}
	words := make([]uint64, last/64+1)
	fill(words, first, last)
	return Set{words}
}

func fill(words []uint64, first, last int) {
	for first <= last {
		count := min(last-first+1, 64-first%64)
		words[first/64] |= ^uint64(0) >> (64 - count) << (first % 64)
		first += count
	}
}

// FromWords returns the set of a bit mask, lowest ids first. It keeps the slice.
func FromWords(words []uint64) Set {
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return Set{}
	}
	return Set{words}
}

// Words returns the bit mask as the kernel takes it. The caller must not change it.
func (s Set) Words() []uint64 { return s.words }

// Empty reports whether the set has no id.
func (s Set) Empty() bool { return len(s.words) == 0 }

// Len counts the ids.
func (s Set) Len() int {
	count := 0
	for _, word := range s.words {
		count += bits.OnesCount64(word)
	}
	return count
}

// Common counts the ids in both sets.
func (s Set) Common(other Set) int {
	count := 0
	for index := range min(len(s.words), len(other.words)) {
		count += bits.OnesCount64(s.words[index] & other.words[index])
	}
	return count
}

// Lowest returns the set's lowest ids, at most count of them.
func (s Set) Lowest(count int) Set {
	for id := range s.All() {
		count--
		if count < 0 {
			return s.Intersect(Range(0, id-1))
		}
	}
	return s
}

// Has reports whether id is in the set.
func (s Set) Has(id int) bool {
	return id >= 0 && id/64 < len(s.words) && s.words[id/64]&(1<<(id%64)) != 0
}

// First returns the lowest id, or -1 for the empty set.
func (s Set) First() int {
	for id := range s.All() {
		return id
	}
	return -1
}

// Last returns the highest id, or -1 for the empty set.
func (s Set) Last() int {
	if s.Empty() {
		return -1
	}
	return len(s.words)*64 - 1 - bits.LeadingZeros64(s.words[len(s.words)-1])
}

// All yields the ids in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for index, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(index*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// IDs returns the ids in rising order.
func (s Set) IDs() []int { return slices.AppendSeq(make([]int, 0, s.Len()), s.All()) }

// Union returns the ids in either set.
func (s Set) Union(other Set) Set {
	if len(s.words) < len(other.words) || other.Contains(s) {
		s, other = other, s
	}
	if s.Contains(other) {
		return s
	}
	words := slices.Clone(s.words)
	for index, word := range other.words {
		words[index] |= word
	}
	return Set{words}
}

// Intersect returns the ids in both sets.
func (s Set) Intersect(other Set) Set {
	if other.Contains(s) {
		return s
	}
	words := make([]uint64, min(len(s.words), len(other.words)))
	for index := range words {
		words[index] = s.words[index] & other.words[index]
	}
	return FromWords(words)
}

// Without returns the ids that are not in other.
func (s Set) Without(other Set) Set {
	if !s.Meets(other) {
		return s
	}
	words := slices.Clone(s.words)
	for index := range min(len(words), len(other.words)) {
		words[index] &^= other.words[index]
	}
	return FromWords(words)
}

// Meets reports whether the sets share an id.
func (s Set) Meets(other Set) bool {
	for index := range min(len(s.words), len(other.words)) {
		if s.words[index]&other.words[index] != 0 {
			return true
		}
	}
	return false
}

// Contains reports whether every id of other is in the set.
func (s Set) Contains(other Set) bool {
	if len(other.words) > len(s.words) {
		return false
	}
	for index, word := range other.words {
		if word&^s.words[index] != 0 {
			return false
		}
	}
	return true
}

// Equal reports whether the sets have the same ids.
func (s Set) Equal(other Set) bool { return slices.Equal(s.words, other.words) }
