package idset

// Builder gathers a set from many parts without copying it for each. The zero value is ready.
type Builder struct {
	words []uint64
}

// Add puts in one id.
func (b *Builder) Add(id int) {
	b.grow(id/64 + 1)
	b.words[id/64] |= 1 << (id % 64)
}

// AddAll puts in every id of a set.
func (b *Builder) AddAll(set Set) {
	b.grow(len(set.words))
	for index, word := range set.words {
		b.words[index] |= word
	}
}

func (b *Builder) grow(words int) {
	if missing := words - len(b.words); missing > 0 {
		b.words = append(b.words, make([]uint64, missing)...)
	}
}

// Take returns the set and leaves the builder empty.
func (b *Builder) Take() Set {
	set := Set{b.words}
	b.words = nil
	return set
}
