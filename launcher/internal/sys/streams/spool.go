// Holding a stream of any length in bounded memory.

package streams

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
)

// Spool keeps one stream's first bytes in memory and the rest in a file without a name.
type Spool struct {
	Limit int   // of the bytes in memory
	Err   error // why some of the stream is missing

	mutex sync.Mutex // several nodes may write at once
	head  []byte
	rest  *os.File
	last  byte
}

func (s *Spool) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(data) == 0 || s.Err != nil {
		return 0, s.Err
	}
	fits := min(len(data), s.Limit-len(s.head))
	s.head, s.last = append(s.head, data[:fits]...), data[len(data)-1]
	if err := s.spill(data[fits:]); err != nil {
		s.Err = fmt.Errorf("%w; set TMPDIR to a folder with room", err)
		return fits, s.Err
	}
	return len(data), nil
}

func (s *Spool) spill(data []byte) (err error) {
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

// Empty reports whether nothing has been written.
func (s *Spool) Empty() bool { return len(s.head) == 0 }

// Head returns the bytes that are in memory.
func (s *Spool) Head() []byte { return s.head }

// EndsMidLine reports whether the last line lacks its newline.
func (s *Spool) EndsMidLine() bool { return !s.Empty() && s.last != '\n' }

// Reader starts at the first byte. Nothing may be written while it is in use.
func (s *Spool) Reader() io.Reader {
	if s.rest == nil {
		return bytes.NewReader(s.head)
	}
	return io.MultiReader(bytes.NewReader(s.head), io.NewSectionReader(s.rest, 0, math.MaxInt64))
}

// CopyTo writes everything to w, and also reports an earlier failure of Write.
func (s *Spool) CopyTo(w io.Writer) error {
	if s.Empty() {
		return nil
	}
	// Since the reader hides the file, io.Copy does not use copy_file_range, which does not
	// advance the offset safely when other processes write to the same descriptor.
	_, err := io.Copy(w, s.Reader())
	return cmp.Or(err, s.Err)
}

// Reset drops the contents.
func (s *Spool) Reset() {
	if s.rest != nil {
		_ = s.rest.Close()
	}
	s.head, s.rest, s.Err = s.head[:0], nil, nil
}
