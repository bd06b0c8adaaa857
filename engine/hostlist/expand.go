// Package hostlist reads and writes Slurm's short form for lists of node names, such as "n[1-3,7],gpu01".
package hostlist

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// The limits of a host list.
const (
	MaxHosts      = 1 << 20
	MaxNameLength = 255
)

// Expand returns the names of a host list in order, with any repeats.
// Commas and white space separate entries, and an entry may have several brackets: "r[1-2]n[01-16]".
func Expand(text string) ([]string, error) {
	patterns, total, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("host list %.60q: %w", text, err)
	}
	if total == 0 {
		return nil, nil
	}
	names := make([]string, 0, total)
	for _, entry := range patterns {
		names = entry.appendNames(names, nil)
	}
	return names, nil
}

// A pattern is one entry of a list.
type pattern []part

// A part is some text and the bracket after it, if any.
type part struct {
	text  string
	spans []span
}

type span struct {
	first, last uint64
	width       int
}

// parse counts the names before any is made, so that a huge list is refused at once.
func parse(text string) (patterns []pattern, total int, err error) {
	for {
		text = strings.TrimLeftFunc(text, isSeparator)
		if text == "" {
			return patterns, total, nil
		}
		var entry pattern
		if entry, text, err = cutPattern(text); err != nil {
			return nil, 0, err
		}
		total += entry.count()
		if total > MaxHosts {
			return nil, 0, fmt.Errorf("it names more than the limit of %d hosts", MaxHosts)
		}
		if entry.longestName() > MaxNameLength {
			return nil, 0, fmt.Errorf("a name is longer than the limit of %d bytes", MaxNameLength)
		}
		patterns = append(patterns, entry)
	}
}

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func endsText(r rune) bool { return r == '[' || r == ']' || isSeparator(r) }

func cutPattern(text string) (entry pattern, rest string, err error) {
	for {
		end := strings.IndexFunc(text, endsText)
		switch {
		case end < 0:
			return append(entry, part{text: text}), "", nil
		case text[end] == ']':
			return nil, "", fmt.Errorf("a %q has no %q before it", "]", "[")
		case text[end] != '[':
			return append(entry, part{text: text[:end]}), text[end:], nil
		}
		inside, after, closed := strings.Cut(text[end+1:], "]")
		if !closed {
			return nil, "", fmt.Errorf("a %q is never closed", "[")
		}
		spans, err := parseSpans(inside)
		if err != nil {
			return nil, "", err
		}
		entry, text = append(entry, part{text[:end], spans}), after
	}
}

func parseSpans(text string) ([]span, error) {
	var spans []span
	for run := range strings.SplitSeq(text, ",") {
		low, high, isRange := strings.Cut(run, "-")
		if !isRange {
			high = low
		}
		low = strings.TrimSpace(low)
		first, lowErr := strconv.ParseUint(low, 10, 63)
		last, highErr := strconv.ParseUint(strings.TrimSpace(high), 10, 63)
		if lowErr != nil || highErr != nil || last < first {
			return nil, fmt.Errorf("%.40q is not a number or a rising range, such as 7 or 01-16", run)
		}
		spans = append(spans, span{first, last, len(low)})
	}
	return spans, nil
}

// count stops just above MaxHosts, so that it cannot overflow.
func (p pattern) count() int {
	const tooMany = MaxHosts + 1
	names := uint64(1)
	for _, part := range p {
		var numbers uint64
		for _, span := range part.spans {
			numbers = min(numbers+span.last-span.first+1, tooMany)
		}
		names = min(names*max(numbers, 1), tooMany)
	}
	return int(names)
}

func (p pattern) longestName() int {
	length := 0
	for _, part := range p {
		digits := 0
		for _, span := range part.spans {
			digits = max(digits, span.width, digitCount(span.last))
		}
		length += len(part.text) + digits
	}
	return length
}

func (p pattern) appendNames(names []string, prefix []byte) []string {
	prefix = append(prefix, p[0].text...)
	if len(p) == 1 {
		return append(names, string(prefix))
	}
	for _, span := range p[0].spans {
		for number := span.first; number <= span.last; number++ {
			names = p[1:].appendNames(names, appendPadded(prefix, number, span.width))
		}
	}
	return names
}

func appendPadded(text []byte, number uint64, width int) []byte {
	for range width - digitCount(number) {
		text = append(text, '0')
	}
	return strconv.AppendUint(text, number, 10)
}

func digitCount(number uint64) int {
	count := 1
	for ; number >= 10; number /= 10 {
		count++
	}
	return count
}
