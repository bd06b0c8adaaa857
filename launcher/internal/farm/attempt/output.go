package attempt

// This file holds an item's output until it ends.

import (
	"io"

	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
)

const (
	outputMemory   = 8 << 20 // shared by all running items
	leastPerStream = 4 << 10
	mostPerStream  = 256 << 10
)

// Output is what one item wrote.
type Output struct {
	Stdout, Stderr streams.Spool
}

// NewOutput shares the memory among as many items as run at once.
func NewOutput(width int) *Output {
	limit := min(max(outputMemory/2/width, leastPerStream), mostPerStream)
	return &Output{streams.Spool{Limit: limit}, streams.Spool{Limit: limit}}
}

// IsEmpty tells whether there is nothing to print or to report.
func (o *Output) IsEmpty() bool { return o.Stdout.Empty() && o.Stderr.Empty() && o.Stdout.Err == nil }

// Reset drops it.
func (o *Output) Reset() {
	o.Stdout.Reset()
	o.Stderr.Reset()
}

// Note adds a line of glaunch's own to the item's stderr.
func (o *Output) Note(console *text.Console, line string) {
	if o.Stderr.EndsMidLine() {
		_, _ = io.WriteString(&o.Stderr, "\n") // a failure shows when the output is printed
	}
	console = console.To(&o.Stderr)
	console.Print(line)
	console.Flush(text.MessageLimit)
}

// IsWithin tells whether all the output is in memory, and no longer than size.
func (o *Output) IsWithin(size int) bool {
	return len(o.Stdout.Head())+len(o.Stderr.Head()) < min(size, leastPerStream)
}
