package idset

import (
	"fmt"
	"strconv"
	"strings"
)

// Parse reads the kernel's list format, such as "0-3,8". Blank text is the empty set.
func Parse(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return Set{}, nil
	}
	var words []uint64
	for run := range strings.SplitSeq(text, ",") {
		first, last, err := parseRun(run)
		if err != nil {
			return Set{}, err
		}
		if missing := last/64 + 1 - len(words); missing > 0 {
			words = append(words, make([]uint64, missing)...)
		}
		fill(words, first, last)
	}
	return Set{words}, nil
}

func parseRun(run string) (first, last int, err error) {
	low, high, isRange := strings.Cut(run, "-")
	if !isRange {
		high = low
	}
	from, lowErr := strconv.ParseUint(strings.TrimSpace(low), 10, 16)
	to, highErr := strconv.ParseUint(strings.TrimSpace(high), 10, 16)
	if lowErr != nil || highErr != nil || to < from {
		return 0, 0, fmt.Errorf("%.40q is not an id or a rising range of ids from 0 to %d, such as 3 or 0-7", run, MaxID)
	}
	return int(from), int(to), nil
}

// ParseHex reads a hexadecimal mask of any width, with or without "0x".
func ParseHex(text string) (Set, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	if digits == "" || len(digits) > (MaxID+1)/4 {
		return Set{}, fmt.Errorf("%.40q is not a hexadecimal mask of 1 to %d digits", text, (MaxID+1)/4)
	}
	var words []uint64
	for end := len(digits); end > 0; end -= 16 {
		word, err := strconv.ParseUint(digits[max(0, end-16):end], 16, 64)
		if err != nil {
			return Set{}, fmt.Errorf("%.40q is not a hexadecimal mask, such as 0xf0", text)
		}
		words = append(words, word)
	}
	return FromWords(words), nil
}

// String returns the kernel's list format.
func (s Set) String() string {
	var text []byte
	for id := range s.All() {
		switch {
		case !s.Has(id - 1):
			if len(text) > 0 {
				text = append(text, ',')
			}
			text = strconv.AppendInt(text, int64(id), 10)
		case !s.Has(id + 1):
			text = strconv.AppendInt(append(text, '-'), int64(id), 10)
		}
	}
	return string(text)
}

// Hex returns the mask in upper-case hexadecimal after "0x", padded to at least the given digits.
func (s Set) Hex(digits int) string {
	text := []byte("0x")
	for digit := max(digits, s.Last()/4+1, 1) - 1; digit >= 0; digit-- {
		var value uint64
		if digit/16 < len(s.words) {
			value = s.words[digit/16] >> (digit % 16 * 4) & 0xf
		}
		text = append(text, "0123456789ABCDEF"[value])
	}
	return string(text)
}

// MarshalText writes the kernel's list format.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the kernel's list format.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
