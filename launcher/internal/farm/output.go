// Holding an item's output until it ends.

package farm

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

// output is what one item wrote.
type output struct {
	stdout, stderr streams.Spool
}

func newOutput(width int) *output {
	limit := min(max(outputMemory/2/width, leastPerStream), mostPerStream)
	return &output{streams.Spool{Limit: limit}, streams.Spool{Limit: limit}}
}

func (o *output) reset() {
	o.stdout.Reset()
	o.stderr.Reset()
}

// note adds a line of glaunch's own to the item's stderr.
func (o *output) note(console *text.Console, line string) {
	if o.stderr.EndsMidLine() {
		_, _ = io.WriteString(&o.stderr, "\n") // a failure shows when the output is printed
	}
	console = console.To(&o.stderr)
	console.Print(line)
	console.Flush(text.MessageLimit)
}

// isWithin tells whether all the output is in memory, and no longer than size.
func (o *output) isWithin(size int) bool {
	return len(o.stdout.Head())+len(o.stderr.Head()) < min(size, leastPerStream)
}
