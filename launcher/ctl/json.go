package ctl

// This file writes lists for programs.

import (
	"encoding/json"
	"io"
)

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
