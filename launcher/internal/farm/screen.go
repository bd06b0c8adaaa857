// Sharing the two output streams between items, messages and the progress bar.

package farm

import (
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/term"

	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/sys/streams"
)

// screen fails the farm only over an item's bytes. If a message of its own cannot be written, nobody can be told.
type screen struct {
	mutex          sync.Mutex
	stdout, stderr *os.File
	joined         bool   // both streams go to one terminal or file
	midLine        bool   // an item left stderr without a newline
	bar            string // what stands on the terminal's last line
}

func newScreen(stdout, stderr *os.File) *screen {
	out, outErr := stdout.Stat()
	errs, errsErr := stderr.Stat()
	return &screen{stdout: stdout, stderr: stderr, joined: outErr == nil && errsErr == nil && os.SameFile(out, errs)}
}

// columns returns the width of stderr's terminal, or 0 if it is none.
func (s *screen) columns() int {
	width, _, err := term.GetSize(int(s.stderr.Fd()))
	if err == nil && width == 0 {
		return 80
	}
	return width
}

// print writes an item's stdout and then its stderr, with nothing in between.
func (s *screen) print(held *attempt.Output) error {
	if held.Stdout.Empty() && held.Stderr.Empty() {
		return held.Stdout.Err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !held.Stderr.Empty() {
		defer s.drawBar(s.eraseBar())
		s.midLine = held.Stderr.EndsMidLine()
	} else if s.joined {
		defer s.drawBar(s.eraseBar())
		s.midLine = held.Stdout.EndsMidLine()
	}
	if err := held.Stdout.CopyTo(s.stdout); err != nil {
		return err
	}
	return held.Stderr.CopyTo(s.stderr)
}

// printAside writes to stderr what would be a result if its item had succeeded.
func (s *screen) printAside(held *streams.Spool) error {
	if held.Empty() {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.drawBar(s.eraseBar())
	s.midLine = held.EndsMidLine()
	return held.CopyTo(s.stderr)
}

// Write takes the console's messages.
func (s *screen) Write(message []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.drawBar(s.eraseBar())
	s.writeAtLineStart(string(message))
	return len(message), nil
}

func (s *screen) setBar(bar string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drawBar(bar)
}

// keepBar leaves the bar standing as an ordinary line.
func (s *screen) keepBar() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.bar = ""
	s.writeAtLineStart("\n")
}

// drawBar covers the old bar with spaces, which every terminal understands.
func (s *screen) drawBar(bar string) {
	if bar != s.bar {
		cover := max(utf8.RuneCountInString(s.bar)-utf8.RuneCountInString(bar), 0)
		s.writeAtLineStart("\r" + bar + strings.Repeat(" ", cover))
		s.bar = bar
	}
}

func (s *screen) eraseBar() (erased string) {
	erased = s.bar
	if erased != "" {
		s.writeAtLineStart("\r" + strings.Repeat(" ", utf8.RuneCountInString(erased)) + "\r")
		s.bar = ""
	}
	return erased
}

func (s *screen) writeAtLineStart(text string) {
	if s.midLine {
		text, s.midLine = "\n"+text, false
	}
	_, _ = io.WriteString(s.stderr, text)
}
