// Package codec is the ledger's compact binary form. One function describes a type
// for both directions, so that writing and reading cannot drift apart.
package codec

import (
	"encoding/binary"
	"errors"
	"iter"

	"glaunch/engine/idset"
)

// ErrDamaged is Decode's answer to bytes that Encode did not write.
var ErrDamaged = errors.New("its contents are damaged")

// Coder either appends the values that it is shown, or fills them in.
type Coder struct {
	output []byte // nil when reading
	input  string
	failed bool
}

// Append adds the encoding of a value, which it leaves unchanged, to a buffer that is not nil.
func Append[T any](buffer []byte, value *T, describe func(*Coder, *T)) []byte {
	c := Coder{output: buffer}
	describe(&c, value)
	return c.output
}

// Encode returns the encoding of a value.
func Encode[T any](value *T, describe func(*Coder, *T)) string {
	return string(Append(make([]byte, 0, 256), value, describe))
}

// Decode fills in a value. Its strings share the text's memory.
func Decode[T any](text string, value *T, describe func(*Coder, *T)) error {
	c := Coder{input: text}
	describe(&c, value)
	if c.failed || c.input != "" {
		return ErrDamaged
	}
	return nil
}

// Each yields the values that follow each other in a text, up to any damage.
func Each[T any](text string, describe func(*Coder, *T)) iter.Seq[T] {
	return func(yield func(T) bool) {
		for c := (&Coder{input: text}); c.input != ""; {
			var value T
			if describe(c, &value); c.failed || !yield(value) {
				return
			}
		}
	}
}

func (c *Coder) reading() bool { return c.output == nil }

func (c *Coder) fail() { c.failed, c.input = true, "" }

// number writes the value and returns it, or returns the one that it reads.
func (c *Coder) number(value uint64) uint64 {
	if !c.reading() {
		c.output = binary.AppendUvarint(c.output, value)
		return value
	}
	value = 0
	for index := range min(len(c.input), binary.MaxVarintLen64) {
		value |= uint64(c.input[index]&0x7f) << (7 * index)
		if c.input[index] < 0x80 {
			c.input = c.input[index+1:]
			return value
		}
	}
	c.fail()
	return 0
}

// length is a number that cannot exceed what is left to read, since every element takes a byte.
func (c *Coder) length(value int) int {
	length := c.number(uint64(value))
	if c.reading() && length > uint64(len(c.input)) {
		c.fail()
		return 0
	}
	return int(length)
}

// Int describes an integer.
func Int[T ~int | ~int64 | ~uint64](c *Coder, value *T) {
	if number := c.number(uint64(*value)); c.reading() {
		*value = T(number)
	}
}

// Ints describes several integers of one type.
func Ints[T ~int | ~int64 | ~uint64](c *Coder, values ...*T) {
	for _, value := range values {
		Int(c, value)
	}
}

// Bool describes a truth value.
func Bool(c *Coder, value *bool) {
	var bit uint64
	if *value {
		bit = 1
	}
	if bit = c.number(bit); c.reading() {
		*value = bit != 0
	}
}

// String describes any bytes.
func String[T ~string](c *Coder, value *T) {
	length := c.length(len(*value))
	if c.reading() {
		*value, c.input = T(c.input[:length]), c.input[length:]
	} else {
		c.output = append(c.output, *value...)
	}
}

// Slice describes a list. An empty one is read as nil.
func Slice[T any](c *Coder, values *[]T, describe func(*Coder, *T)) {
	if length := c.length(len(*values)); c.reading() && length > 0 {
		*values = make([]T, length)
	}
	for index := range *values {
		describe(c, &(*values)[index])
	}
}

// Pointer describes a value that may be absent.
func Pointer[T any](c *Coder, pointer **T, describe func(*Coder, *T)) {
	present := *pointer != nil
	if Bool(c, &present); !present {
		return
	}
	if c.reading() {
		*pointer = new(T)
	}
	describe(c, *pointer)
}

// Set describes a set of ids.
func Set(c *Coder, set *idset.Set) {
	words := set.Words()
	if Slice(c, &words, Int); c.reading() {
		*set = idset.FromWords(words)
	}
}
