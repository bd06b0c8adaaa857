// Sharing the two output streams between items, messages and the progress bar.

package farm

import (
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/term"
)

const messagePrefix = "glaunch: "

// console fails the farm only over an item's bytes. If a message of its own cannot be written, nobody can be told.
type console struct {
	mutex          sync.Mutex
	stdout, stderr *os.File
	joined         bool   // both streams go to one terminal or file
	midLine        bool   // an item left stderr without a newline
	bar            string // what stands on the terminal's last line
}

func newConsole(stdout, stderr *os.File) *console {
	out, outErr := stdout.Stat()
	errs, errsErr := stderr.Stat()
	return &console{stdout: stdout, stderr: stderr, joined: outErr == nil && errsErr == nil && os.SameFile(out, errs)}
}

// columns returns the width of stderr's terminal, or 0 if it is none.
func (c *console) columns() int {
	width, _, err := term.GetSize(int(c.stderr.Fd()))
	if err == nil && width == 0 {
		return 80
	}
	return width
}

// print writes an item's stdout and then its stderr, with nothing in between.
func (c *console) print(held *output) error {
	if held.stdout.empty() && held.stderr.empty() {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !held.stderr.empty() {
		defer c.drawBar(c.eraseBar())
		c.midLine = held.stderr.last != '\n'
	} else if c.joined {
		defer c.drawBar(c.eraseBar())
		c.midLine = held.stdout.last != '\n'
	}
	if err := held.stdout.copyTo(c.stdout); err != nil {
		return err
	}
	return held.stderr.copyTo(c.stderr)
}

func (c *console) say(lines ...string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	defer c.drawBar(c.eraseBar())
	c.writeAtLineStart(messagePrefix + strings.Join(lines, "\n"+messagePrefix) + "\n")
}

func (c *console) setBar(bar string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.drawBar(bar)
}

// keepBar leaves the bar standing as an ordinary line.
func (c *console) keepBar() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bar = ""
	c.writeAtLineStart("\n")
}

// drawBar covers the old bar with spaces, which every terminal understands.
func (c *console) drawBar(bar string) {
	if bar != c.bar {
		cover := max(utf8.RuneCountInString(c.bar)-utf8.RuneCountInString(bar), 0)
		c.writeAtLineStart("\r" + bar + strings.Repeat(" ", cover))
		c.bar = bar
	}
}

func (c *console) eraseBar() (erased string) {
	if erased = c.bar; erased != "" {
		c.writeAtLineStart("\r" + strings.Repeat(" ", utf8.RuneCountInString(erased)) + "\r")
		c.bar = ""
	}
	return erased
}

func (c *console) writeAtLineStart(text string) {
	if c.midLine {
		text, c.midLine = "\n"+text, false
	}
	_, _ = io.WriteString(c.stderr, text)
}
