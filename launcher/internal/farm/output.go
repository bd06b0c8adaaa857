// Holding an item's output until it ends.

package farm

import (
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	outputMemory   = 8 << 20 // shared by all running items
	leastPerStream = 4 << 10
	mostPerStream  = 256 << 10
)

// output is what one item wrote. A worker reuses it from item to item.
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
		s.err = fmt.Errorf("%w; set TMPDIR to a folder with room, or write the output to files with -o", err)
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

func (s *spool) copyTo(w io.Writer) error {
	if s.empty() {
		return nil
	}
	if _, err := w.Write(s.head); err != nil {
		return err
	}
	if s.rest == nil || s.err != nil {
		return s.err
	}
	if _, err := s.rest.Seek(0, io.SeekStart); err != nil {
		return err
	}
	// Hiding the file's type keeps io.Copy from using copy_file_range, which does not
	// advance the offset safely when other processes write to the same descriptor.
	_, err := io.Copy(w, struct{ io.Reader }{s.rest})
	return err
}

func (s *spool) reset() {
	if s.rest != nil {
		_ = s.rest.Close()
	}
	s.head, s.rest, s.err = s.head[:0], nil, nil
}
