// Fitting text and lists of ids into a drawing.

package picture

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const ellipsis = "..."

func length(text string) int { return utf8.RuneCountInString(text) }

func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

func pad(text string, width int) string { return text + spaces(width-length(text)) }

// clip cuts a list after a whole entry where it can, since half a number would mislead.
func clip(text string, width int) string {
	if length(text) <= width {
		return text
	}
	kept := string([]rune(text)[:max(width-len(ellipsis), 0)])
	if comma := strings.LastIndexByte(kept, ','); comma >= 0 {
		kept = kept[:comma+1]
	}
	return kept + ellipsis
}

// wrap breaks lines between words, and inside a word only if it is longer than a line.
func wrap(text string, width int) (lines []string) {
	rest := []rune(text)
	for len(rest) > width {
		line := string(rest[:width+1])
		if space := strings.LastIndexByte(line, ' '); space > 0 {
			lines, rest = append(lines, strings.TrimRight(line[:space], " ")), rest[length(line[:space])+1:]
		} else {
			lines, rest = append(lines, string(rest[:width])), rest[width:]
		}
	}
	return append(lines, string(rest))
}

func span(first, last int) string {
	if first == last {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

// strides lists ids in their order, with "0-3" for neighbours and "0,2..18" for four or more at even steps.
func strides(ids []int) string {
	var parts []string
	for len(ids) > 0 {
		run := 1
		for run < len(ids) && ids[run]-ids[run-1] == ids[1]-ids[0] {
			run++
		}
		switch {
		case run > 1 && ids[1] == ids[0]+1:
			parts = append(parts, span(ids[0], ids[run-1]))
		case run >= 4:
			parts = append(parts, fmt.Sprintf("%d,%d..%d", ids[0], ids[1], ids[run-1]))
		default:
			parts, run = append(parts, strconv.Itoa(ids[0])), 1
		}
		ids = ids[run:]
	}
	return strings.Join(parts, ",")
}

func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	return "ranks " + clip(strides(ranks), 28)
}

// perRow spreads cells over the fewest rows evenly. A divisor is better where it costs
// little, because ranks and caches then begin at the start of a row.
func perRow(cells, most int) int {
	most = max(most, 1)
	rows := (cells + most - 1) / most
	for more := rows; more > 0 && more <= rows*7/4; more++ {
		if cells%more == 0 {
			return cells / more
		}
	}
	return max((cells+rows-1)/max(rows, 1), 1)
}
