package ctl

// This file words tables, commands and amounts for people.

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"
)

const nothing = "-"

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for index := range row {
			row[index] = printable(row[index])
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder never fails
	return text.String()
}

// printable escapes whatever could steer a terminal or break a line.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(char rune) bool { return !unicode.IsPrint(char) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func commandLine(command []string) string {
	words := make([]string, len(command))
	for index, word := range command {
		if words[index] = printable(word); word == "" || strings.ContainsAny(word, " '\"") {
			words[index] = "'" + strings.ReplaceAll(words[index], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// clock reads as 4:05 or 1:04:05.
func clock(span time.Duration) string {
	seconds := max(0, int(span/time.Second))
	if seconds >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

// duration keeps the fractions of a short time.
func duration(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.2fs", seconds)
	}
	return clock(time.Duration(seconds * float64(time.Second)))
}

func memory(kilobytes int64) string {
	switch {
	case kilobytes == 0:
		return nothing
	case kilobytes < 10<<20:
		return fmt.Sprintf("%dM", (kilobytes+1023)>>10)
	}
	return fmt.Sprintf("%.1fG", float64(kilobytes)/(1<<20))
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

func writeJSON[T any](out io.Writer, values []T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(neverNull(values))
}

func neverNull[T any](values []T) []T {
	if values == nil {
		return []T{}
	}
	return values
}
