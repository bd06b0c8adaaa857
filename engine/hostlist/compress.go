package hostlist

import (
	"strconv"
	"strings"
)

// Compress returns the short form of the names, in their order and with any repeats.
// Neighbours that differ only in a final number share a bracket; a name by itself has none.
func Compress(names []string) string {
	var text []byte
	for len(names) > 0 {
		if len(text) > 0 {
			text = append(text, ',')
		}
		prefix, spans, count := leadingGroup(names)
		if count < 2 {
			text, names = append(text, names[0]...), names[1:]
			continue
		}
		text, names = appendBracket(append(text, prefix...), spans), names[count:]
	}
	return string(text)
}

// leadingGroup takes as many names from the front as have the first one's prefix and a number.
func leadingGroup(names []string) (prefix string, spans []span, count int) {
	prefix = withoutNumber(names[0])
	for _, name := range names {
		if withoutNumber(name) != prefix {
			break
		}
		digits := name[len(prefix):]
		number, err := strconv.ParseUint(digits, 10, 63)
		if err != nil {
			break
		}
		if last := len(spans) - 1; last >= 0 && spans[last].continuesWith(number, len(digits)) {
			spans[last].last = number
		} else {
			spans = append(spans, span{number, number, len(digits)})
		}
		count++
	}
	return prefix, spans, count
}

func withoutNumber(name string) string { return strings.TrimRight(name, "0123456789") }

func (s span) continuesWith(number uint64, width int) bool {
	return number == s.last+1 && width == max(s.width, digitCount(number))
}

func appendBracket(text []byte, spans []span) []byte {
	separator := byte('[')
	for _, span := range spans {
		text = appendPadded(append(text, separator), span.first, span.width)
		if span.last > span.first {
			text = appendPadded(append(text, '-'), span.last, span.width)
		}
		separator = ','
	}
	return append(text, ']')
}
