package launcher

import (
	"io"
	"sync"
	"time"
)

// messageLimit is how long glaunch stays for its last messages when nobody reads them.
const messageLimit = 30 * time.Second

// console prints glaunch's own messages in order, without ever holding up the one who speaks:
// a stuck reader of standard error must not keep a step from being ended.
type console struct {
	name  string
	out   io.Writer
	quiet bool

	mutex sync.Mutex
	last  chan struct{} // closed when the latest message is out
}

func newConsole(name string, out io.Writer) *console { return &console{name: name, out: out} }

func (c *console) error(text string)   { c.print("error: " + text) }
func (c *console) warning(text string) { c.notice("warning: " + text) }

func (c *console) notice(text string) {
	if !c.quiet {
		c.print(text)
	}
}

func (c *console) print(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	earlier, done := c.last, make(chan struct{})
	c.last = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		_, _ = io.WriteString(c.out, c.name+": "+text+"\n") // there is nowhere left to complain
	}()
}

// flush waits for the messages, and after the limit drops them.
func (c *console) flush(limit time.Duration) {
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
