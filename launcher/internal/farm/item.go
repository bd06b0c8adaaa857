// An item, and how it enters a command line or a file name.

package farm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	lineMark   = "{}"
	numberMark = "{#}"
)

// Item is one line of the list.
type Item struct {
	Number int // from 1; blank lines do not count
	Line   string
}

// Command fills in a command's {} and {#}. With no {} anywhere, the line becomes the last argument.
func (item Item) Command(template []string) []string {
	command := make([]string, len(template), len(template)+1)
	for index, word := range template {
		command[index] = item.fill(word, item.Line)
	}
	if !mentions(template, lineMark) {
		command = append(command, item.Line)
	}
	return command
}

// FileName fills in the {} and {#} of an -o or -e pattern. The result is still a pattern, in which the line is literal.
func (item Item) FileName(pattern string) string {
	if !strings.Contains(pattern, lineMark) && !strings.Contains(pattern, numberMark) {
		return pattern
	}
	if strings.Contains(pattern, `\`) { // turns the pattern's own % signs off
		pattern = literal(strings.ReplaceAll(pattern, `\`, ""))
	}
	name := item.fill(closePercents(pattern), literal(item.Line))
	if name == "all" || name == "none" || name == "-" || strings.Trim(name, "+0123456789") == "" {
		return "./" + name // -o reads these as choices of tasks
	}
	return name
}

// literal returns the file name pattern that expands to the text.
func literal(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "%", "%%"), `\`, "%\x00")
}

// closePercents doubles a lone % before a mark, which would otherwise take its letter from the line.
func closePercents(pattern string) string {
	var closed strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		if closed.WriteString(before); !found {
			return closed.String()
		}
		closed.WriteByte('%')
		letter := strings.TrimLeft(after, "0123456789")
		if pattern = after; strings.HasPrefix(letter, "%") {
			closed.WriteString(after[:len(after)-len(letter)+1])
			pattern = letter[1:]
		} else if strings.HasPrefix(letter, lineMark) || strings.HasPrefix(letter, numberMark) {
			closed.WriteByte('%')
		}
	}
}

// fill works in one pass, so that a mark inside the line stays as it is.
func (item Item) fill(word, line string) string {
	if !strings.Contains(word, "{") {
		return word
	}
	parts := strings.Split(word, lineMark)
	for index, part := range parts {
		parts[index] = strings.ReplaceAll(part, numberMark, strconv.Itoa(item.Number))
	}
	return strings.Join(parts, line)
}

func mentions(words []string, mark string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, mark) })
}

// label names the item in a message, with control characters escaped.
func (item Item) label() string {
	const longest = 200
	if len(item.Line) > longest {
		return fmt.Sprintf("item %d (%q...)", item.Number, item.Line[:longest])
	}
	return fmt.Sprintf("item %d (%q)", item.Number, item.Line)
}
