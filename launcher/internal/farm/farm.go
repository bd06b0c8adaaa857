// Package farm runs one step for each line of a list (--each).
package farm

import (
	"context"
	"io"
	"os"

	"glaunch/launcher/internal/options"
)

// Config is everything that a farm needs from the launcher.
type Config struct {
	Options        options.Farm
	Stdin          io.Reader // the list, when Options.List is "-"
	Stdout, Stderr *os.File
	Quiet          bool // no progress, and no summary unless something failed
	Width          int  // how many items can run at once
	// Launch runs one item to its end. It is called from up to Width goroutines at once, and must not use
	// the writers after it returns. An error means that no item could ever run, and stops the farm.
	Launch func(ctx context.Context, item Item, stdout, stderr io.Writer) (status int, err error)
}

// Run works through the list and returns the exit status.
func Run(ctx context.Context, config Config) (status int) {
	return 1
}
