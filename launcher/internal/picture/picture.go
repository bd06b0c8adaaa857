// Package picture shows a step's plan for --dry-run: as a drawing, a table, JSON or SVG.
package picture

import (
	"io"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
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

// Show writes the scene in the given form.
func Show(w io.Writer, form options.DryRun, scene Scene, style Style) error {
	return nil
}
