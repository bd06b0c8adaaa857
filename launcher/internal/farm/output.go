// Holding an item's output until it ends.

package farm

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"glaunch/launcher/internal/sys/text"
)

const (
	outputMemory   = 8 << 20 // shared by all running items
	leastPerStream = 4 << 10
	mostPerStream  = 256 << 10
)

// output is what one item wrote.
type output struct {
	stdout, stderr spool
}

func newOutput(width int) *output {
	limit := min(max(outputMemory/2/width, leastPerStream), mostPerStream)
	return &output{spool{limit: limit}, spool{limit: limit}}
}

func (o *output) reset() {
	o.stdout.reset()
	o.stderr.reset()
}

// note adds a line of glaunch's own to the item's stderr.
func (o *output) note(console *text.Console, line string) {
	if !o.stderr.empty() && o.stderr.last != '\n' {
		_, _ = io.WriteString(&o.stderr, "\n") // a failure shows when the output is printed
	}
	console = console.To(&o.stderr)
	console.Print(line)
	console.Flush(text.MessageLimit)
}

// isWithin tells whether all the output is in memory, and no longer than size.
func (o *output) isWithin(size int) bool {
	return len(o.stdout.head)+len(o.stderr.head) < min(size, leastPerStream)
}

// spool keeps one stream's first bytes in memory and the rest in a file without a name.
type spool struct {
	mutex sync.Mutex // an item's nodes write side by side
	limit int
	head  []byte
	rest  *os.File
	last  byte
	err   error
}

func (s *spool) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(data) == 0 || s.err != nil {
		return 0, s.err
	}
	fits := min(len(data), s.limit-len(s.head))
	s.head, s.last = append(s.head, data[:fits]...), data[len(data)-1]
	if err := s.spill(data[fits:]); err != nil {
		s.err = fmt.Errorf("%w; set TMPDIR to a folder with room", err)
		return fits, s.err
	}
	return len(data), nil
}

func (s *spool) spill(data []byte) (err error) {
	if len(data) == 0 {
		return nil
	}
	if s.rest == nil {
		if s.rest, err = os.CreateTemp("", "glaunch-output-"); err != nil {
			return err
		}
		if err := os.Remove(s.rest.Name()); err != nil {
			return err
		}
	}
	_, err = s.rest.Write(data)
	return err
}

func (s *spool) empty() bool { return len(s.head) == 0 }

// reader starts at the first byte. Nothing may be written while it is in use.
func (s *spool) reader() io.Reader {
	if s.rest == nil {
		return bytes.NewReader(s.head)
	}
	return io.MultiReader(bytes.NewReader(s.head), io.NewSectionReader(s.rest, 0, math.MaxInt64))
}

func (s *spool) copyTo(w io.Writer) error {
	if s.empty() {
		return nil
	}
	// Since the reader hides the file, io.Copy does not use copy_file_range, which does not
	// advance the offset safely when other processes write to the same descriptor.
	_, err := io.Copy(w, s.reader())
	return cmp.Or(err, s.err)
}

func (s *spool) reset() {
	if s.rest != nil {
		_ = s.rest.Close()
	}
	s.head, s.rest, s.err = s.head[:0], nil, nil
}
