package remote

// This file keeps a client linked for as long as it has a step or an unanswered call.

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	// patience is how long a call goes on trying to reach a server. A booking tries for as long as it keeps its place.
	patience = 10 * time.Second
)

// Client is the ledger, its inspector and its lessor, at the other end of a link.
type Client struct {
	connect func() (*wire.Link, error)
	host    string

	mutex   sync.Mutex
	ticket  ledger.Ticket // of the last call
	link    *wire.Link    // nil during a break
	linking bool          // a goroutine receives, or connects
	closed  bool
	pending map[uint64]*exchange
	steps   map[int]*heldStep
}

// exchange is a call that has no answer yet.
type exchange struct {
	call
	made      time.Time
	sends     int
	cancelled bool
	waiting   chan string
	done      chan *reply
}

// heldStep is a running step of this client.
type heldStep struct {
	deliver   func(protocol.Signal) // nil until Listen
	heard     int                   // the serial number of its last signal
	rebooking bool                  // it may be waiting
	lost      bool
}

// Dial links to the ledger on the host host. connect is called again after each break, and may take a while,
// since it restarts a dead server. Its link must end at Serve or Relay, which take a hang-up for this process's death.
func Dial(connect func() (*wire.Link, error), host string) (*Client, error) {
	link, err := connect()
	if err != nil {
		return nil, err
	}
	c := &Client{
		connect: connect, host: host, ticket: ledger.Ticket{Client: rand.Uint64() | 1, PID: os.Getpid()},
		link: link, linking: true, pending: map[uint64]*exchange{}, steps: map[int]*heldStep{},
	}
	go c.keepLinked(link)
	return c, nil
}

// Close ends the link as this process's death would.
func (c *Client) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	if c.link != nil {
		c.link.Close()
	}
}

// begin sends a call, now or once there is a link.
func (c *Client) begin(what call) *exchange {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	x := c.enter(what)
	if c.link != nil {
		c.send(x)
	} else if !c.linking {
		c.linking = true
		go c.keepLinked(nil)
	}
	return x
}

func (c *Client) enter(what call) *exchange {
	c.ticket.Call++
	what.Ticket = c.ticket
	x := &exchange{call: what, made: time.Now(), waiting: make(chan string, 1), done: make(chan *reply, 1)}
	c.pending[x.Ticket.Call] = x
	return x
}

func (c *Client) send(x *exchange) {
	x.Ticket.Attempt, x.sends = c.ticket.Attempt, x.sends+1
	c.link.Send(&x.call)
	if x.cancelled {
		c.link.Send(&call{Method: callCancel, Ticket: x.Ticket})
	}
}

// cancel ends a call's wait, and reports whether an answer can be expected soon.
func (c *Client) cancel(x *exchange) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	x.cancelled = true
	if c.link != nil {
		c.link.Send(&call{Method: callCancel, Ticket: x.Ticket})
	}
	return c.link != nil
}

// keepLinked receives on one link after another. A link that ends at once counts as a failure to connect.
func (c *Client) keepLinked(link *wire.Link) {
	broken, pause := time.Now(), time.Duration(0)
	for err := error(nil); ; pause = min(max(2*pause, firstPause), longestPause) {
		if began := time.Now(); link != nil {
			err = c.receive(link)
			if time.Since(began) > longestPause {
				broken, pause = time.Now(), 0
			}
		}
		if !c.needsLink(broken, err) {
			return
		}
		time.Sleep(pause)
		link, err = c.connect()
		if err == nil {
			c.resume(link)
		}
	}
}

func (c *Client) receive(link *wire.Link) error {
	defer link.Close()
	for {
		r := &reply{}
		if err := link.Receive(r); err != nil {
			return fmt.Errorf("lost the link to the job's ledger on %s: %w", c.host, err)
		}
		if r.News == nil {
			c.answer(r)
		} else if deliver, signal := c.hear(r.News); deliver != nil {
			deliver(signal)
		}
	}
}

// needsLink fails the calls that have waited too long for one, and reports whether anything is left.
func (c *Client) needsLink(broken time.Time, cause error) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.link = nil
	for _, x := range c.pending {
		limit := patience
		if x.Method.books() {
			limit = ledger.Grace
		}
		switch {
		case x.Method == callListen: // resume makes it anew
			c.finish(x, &reply{})
		case x.Method == callSignal && x.sends > 0 && x.Signal.Intent != protocol.Kill:
			c.fail(x, fmt.Errorf("the link to the job's ledger on %s broke, so the signal may not have been sent", c.host))
		case c.closed:
			c.fail(x, fmt.Errorf("the link to the job's ledger on %s is closed", c.host))
		case cause != nil && min(time.Since(broken), time.Since(x.made)) > limit:
			c.fail(x, cause)
		}
	}
	c.linking = !c.closed && len(c.pending)+len(c.steps) > 0
	return c.linking
}

// resume takes the steps and the calls up again on a new link.
func (c *Client) resume(link *wire.Link) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.closed {
		link.Close()
		return
	}
	c.link = link
	c.ticket.Attempt++
	for id, step := range c.steps {
		if !step.rebooking && !step.lost {
			link.Send(&call{Method: callAdopt, Ticket: c.ticket, StepID: id})
			c.listenAgain(id, step)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(c.pending)) {
		c.send(c.pending[number])
	}
}

// listenAgain wants no answer.
func (c *Client) listenAgain(stepID int, step *heldStep) {
	if step.deliver != nil {
		c.ticket.Call++
		c.link.Send(&call{Method: callListen, Ticket: c.ticket, StepID: stepID, Count: step.heard})
	}
}

// hear returns the signal that news means to a step. One that is no longer booked must not run on.
func (c *Client) hear(n *news) (deliver func(protocol.Signal), signal protocol.Signal) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch step := c.steps[n.StepID]; {
	case step == nil:
	case n.Delivery == nil:
		step.lost = true
		return step.deliver, protocol.UserSignal(syscall.SIGKILL)
	case n.Delivery.Serial > step.heard:
		step.heard = n.Delivery.Serial
		return step.deliver, n.Delivery.Signal
	}
	return nil, signal
}

func (c *Client) answer(r *reply) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch x := c.pending[r.Call]; {
	case x == nil:
	case r.Waiting == "":
		c.finish(x, r)
	case len(x.waiting) == 0:
		x.waiting <- r.Waiting
	}
}

func (c *Client) fail(x *exchange, err error) { c.finish(x, &reply{Error: protocol.ErrorOf(err)}) }

// finish keeps the list of steps here, so that no break can come between an answer and its effect.
func (c *Client) finish(x *exchange, r *reply) {
	delete(c.pending, x.Ticket.Call)
	switch step, failed := c.steps[x.StepID], r.Error != nil; {
	case x.Method == callBook && !failed:
		c.steps[r.Booking.StepID] = &heldStep{}
	case x.Method == callRebook && !failed && step != nil:
		step.rebooking, step.lost = false, false
		c.listenAgain(x.StepID, step)
	case x.Method == callRebook || x.Method == callRelease:
		delete(c.steps, x.StepID)
		if errors.Is(r.Error.Err(), protocol.ErrNotBooked) && x.sends > 1 && x.Method == callRelease {
			r.Error = nil // the first one had arrived
		}
	}
	x.done <- r
}
