package text

import (
	"io"
	"strings"
	"sync"
	"time"
)

// MessageLimit is how long glaunch stays for its last messages when nobody reads them.
const MessageLimit = 30 * time.Second

// Console prints glaunch's own messages in order, without ever blocking the caller:
// a stuck reader of standard error must not keep a step from being ended.
type Console struct {
	name  string
	out   io.Writer
	Quiet bool // only errors are printed

	mutex sync.Mutex
	last  chan struct{} // closed when the latest message is out
}

// NewConsole returns a console whose lines begin with a program's name.
func NewConsole(name string, out io.Writer) *Console { return &Console{name: name, out: out} }

// To returns a console like this one that prints elsewhere.
func (c *Console) To(out io.Writer) *Console { return &Console{name: c.name, out: out, Quiet: c.Quiet} }

// Name is what the lines begin with.
func (c *Console) Name() string { return c.name }

// Fail gives each of several failures a line.
func (c *Console) Fail(err error) {
	for _, failure := range failures(err) {
		c.Error(failure.Error())
	}
}

func failures(err error) (all []error) {
	var parts []error
	switch many := err.(type) { //nolint:errorlint // only the outermost error is a list
	case interface{ WrappedErrors() []error }:
		parts = many.WrappedErrors()
	case interface{ Unwrap() []error }:
		parts = many.Unwrap()
	}
	if len(parts) == 0 || len(parts) > 1 && !strings.Contains(err.Error(), "\n") {
		return []error{err}
	}
	for _, part := range parts {
		all = append(all, failures(part)...)
	}
	return all
}

// Error prints an error.
func (c *Console) Error(line string) { c.Print("error: " + line) }

// Warning prints a warning, unless the console is quiet.
func (c *Console) Warning(line string) { c.Notice("warning: " + line) }

// Notice prints news, unless the console is quiet.
func (c *Console) Notice(line string) {
	if !c.Quiet {
		c.Print(line)
	}
}

// Print prints a line. It escapes control characters.
func (c *Console) Print(line string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	earlier, done := c.last, make(chan struct{})
	c.last = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		_, _ = io.WriteString(c.out, c.name+": "+Printable(line)+"\n") // there is nowhere left to complain
	}()
}

// Flush waits for the messages, and after the limit drops them.
func (c *Console) Flush(limit time.Duration) {
	c.mutex.Lock()
	last := c.last
	c.mutex.Unlock()
	if last == nil {
		return
	}
	select {
	case <-last:
	case <-time.After(limit):
		c.mutex.Lock()
		c.last = nil
		c.mutex.Unlock()
	}
}
