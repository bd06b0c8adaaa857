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

// FileName fills in the {} and {#} of a file name's plain text.
func (item Item) FileName(text string) string { return item.fill(text, item.Line) }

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
