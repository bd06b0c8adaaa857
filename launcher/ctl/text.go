package ctl

// This file words commands for people, and lists for programs.

import (
	"encoding/json"
	"io"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

func commandLine(command []string) string {
	words := make([]string, len(command))
	for index, word := range command {
		if words[index] = text.Printable(word); word == "" || strings.ContainsAny(word, " '\"") {
			words[index] = "'" + strings.ReplaceAll(words[index], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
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
