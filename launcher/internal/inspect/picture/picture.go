// Package picture shows a step's plan for --dry-run: as a drawing, a table, JSON or SVG.
package picture

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
)

const (
	usualWidth = 80
	leastWidth = 40
)

// Scene is a plan with its surroundings.
type Scene struct {
	Allocation  engine.Allocation
	Usage       engine.Usage
	Plan        engine.Plan
	Explanation engine.Explanation
}

// Style is what the output device can take.
type Style struct {
	Color bool
	Width int // in columns; 0 means 80
}

// Show writes the scene in the given form. Only the terminal drawing heeds the style.
func Show(w io.Writer, form options.DryRun, scene Scene, style Style) error {
	out := bufio.NewWriter(w) // remembers the first failed write for Flush
	switch form {
	case options.DryRunTable:
		writeTable(out, scene)
	case options.DryRunJSON:
		writeJSON(out, scene)
	case options.DryRunSVG:
		writeSVG(out, compose(scene))
	default:
		style.Width = max(cmp.Or(style.Width, usualWidth), leastWidth)
		terminal{out, style}.draw(compose(scene))
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot write the plan: %w", err)
	}
	return nil
}
