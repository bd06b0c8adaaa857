package options

import (
	"fmt"
	"strconv"
	"strings"
)

// UsageError is a command line that is misspelled, as opposed to one that asks for the impossible.
type UsageError struct{ message string }

func (e *UsageError) Error() string { return e.message }

func usageErrorf(format string, args ...any) error {
	return &UsageError{fmt.Sprintf(format, args...)}
}

// shown makes a user's text safe and short enough for a message.
func shown(text string) string {
	const longest = 100
	if len(text) > longest {
		text = text[:longest] + "..."
	}
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

// unknownWord is the error for a keyword that the option does not take.
func (o *option) unknownWord(word string) error {
	stems := o.stems()
	stem, _, _ := strings.Cut(word, ":")
	if near := nearest(stem, stems); near != "" {
		return fmt.Errorf("%s is not known here; did you mean %s?", shown(word), near)
	}
	return fmt.Errorf("%s is not one of %s", shown(word), strings.Join(stems, ", "))
}

// unknownOption is the error for a long name that matches nothing.
func unknownOption(name string, spank Spank) error {
	var names []string
	for o, class := range allOptions {
		if class == ownClass && name != "" && strings.HasPrefix(o.name, name) {
			return usageErrorf("unknown option --%s; did you mean --%s? It cannot be shortened", name, o.name)
		}
		names = append(names, o.name)
	}
	if spank != nil {
		names = append(names, spank.Names()...)
	}
	if near := nearest(name, names); near != "" {
		return usageErrorf("unknown option %s; did you mean --%s?", shown("--"+name), near)
	}
	return usageErrorf("unknown option %s; --help lists the options", shown("--"+name))
}

// nearest returns the candidate that has the least edit distance, or "" if none is near.
func nearest(word string, candidates []string) string {
	const longestWord = 40
	if len(word) > longestWord {
		return ""
	}
	best, fewest := "", len(word)/3+2
	for _, candidate := range candidates {
		if count := editDistance(strings.ToLower(word), strings.ToLower(candidate)); count < fewest && count < len(word) {
			best, fewest = candidate, count
		}
	}
	return best
}

// editDistance counts the letters to add, drop, change or swap to turn a into b.
func editDistance(a, b string) int {
	var older, previous []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = previous[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(older[j-2], previous[j], row[j-1])
			default:
				row[j] = 1 + min(previous[j-1], previous[j], row[j-1])
			}
		}
		older, previous = previous, row
	}
	return previous[len(b)]
}
