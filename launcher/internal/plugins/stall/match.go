package stall

// This file is match=REGEX.

import (
	"bytes"
	"regexp"
)

// longestLine is how much of an unfinished line waits for its end.
const longestLine = 4 << 10

// matcher follows one stream of one task.
type matcher struct {
	partial []byte
}

// take tells whether the data completes a line that matches. A progress bar's redrawing ends a line too.
// A nil pattern only keeps track of the lines, for when the answer is known already.
func (m *matcher) take(data []byte, pattern *regexp.Regexp) (matched bool) {
	end := bytes.LastIndexAny(data, "\r\n") + 1
	if end > 0 {
		matched = pattern != nil && anyLineMatches(append(m.partial, data[:end]...), pattern)
		m.partial = nil
	}
	m.partial = append(m.partial, data[end:min(len(data), end+longestLine-len(m.partial))]...)
	return matched
}

func anyLineMatches(text []byte, pattern *regexp.Regexp) bool {
	for line := range bytes.FieldsFuncSeq(text, func(char rune) bool { return char == '\n' || char == '\r' }) {
		if pattern.Match(line) {
			return true
		}
	}
	return false
}
