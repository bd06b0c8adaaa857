// Package remote reaches the ledger from a process that cannot open its file.
package remote

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/wire"
)

// Client is the ledger and its inspector, at the other end of a link.
type Client struct {
	link *wire.Link
	home string
	lost chan struct{}

	mutex     sync.Mutex
	lastID    int
	pending   map[int]chan reply
	listeners map[int]func(ledger.Signal)
}

// Dial links to the ledger on the host home. connect may take a while, since it restarts a dead server.
func Dial(connect func() (*wire.Link, error), home string) (*Client, error) {
	link, err := connect()
	if err != nil {
		return nil, err
	}
	l := &Client{link: link, home: home, lost: make(chan struct{}), pending: map[int]chan reply{}, listeners: map[int]func(ledger.Signal){}}
	go l.receive()
	return l, nil
}

func (l *Client) receive() {
	for {
		var r reply
		if l.link.Receive(&r) != nil {
			break
		}
		l.dispatch(r)
	}
	l.link.Close()
	close(l.lost)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, deliver := range l.listeners { // their bookings have ended with the link
		go deliver(ledger.Signal{Number: syscall.SIGKILL})
	}
}

func (l *Client) dispatch(r reply) {
	l.mutex.Lock()
	deliver, replies := l.listeners[r.ID], l.pending[r.ID]
	l.mutex.Unlock()
	switch {
	case r.Signal != nil && deliver != nil:
		deliver(*r.Signal)
	case r.Signal == nil:
		select {
		case replies <- r:
		default:
		}
	}
}

func (l *Client) begin(c call) (id int, replies chan reply) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lastID++
	c.ID, replies = l.lastID, make(chan reply, 2) // a reason for waiting, and the result
	l.pending[c.ID] = replies
	l.link.Send(&c)
	return c.ID, replies
}

func (l *Client) finish(id int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.pending, id)
}

func (l *Client) await(ctx context.Context, c call, waiting func(string)) (reply, error) {
	id, replies := l.begin(c)
	defer l.finish(id)
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			cancelled = nil
			l.link.Send(&call{ID: id, Method: callCancel})
		case <-l.lost:
			return reply{}, fmt.Errorf("lost the link to the job's ledger on %s", l.home)
		case r := <-replies:
			switch {
			case r.Waiting != "":
				if waiting != nil {
					waiting(r.Waiting)
				}
			case r.Failure.Text == "":
				return r, nil
			case ctx.Err() != nil:
				return r, context.Cause(ctx)
			default:
				return r, r.Failure
			}
		}
	}
}

func (l *Client) ask(c call) (reply, error) { return l.await(context.Background(), c, nil) }

// Book implements ledger.Ledger.
func (l *Client) Book(ctx context.Context, step ledger.BookingRequest, waiting func(string)) (_ ledger.Booking, err error) {
	if step.HistoryFile != "" {
		if step.HistoryFile, err = filepath.Abs(step.HistoryFile); err != nil {
			return ledger.Booking{}, err
		}
	}
	r, err := l.await(ctx, call{Method: callBook, BookingRequest: &step}, waiting)
	return r.Booking, err
}

// Listen implements ledger.Ledger.
func (l *Client) Listen(stepID int, deliver func(ledger.Signal)) error {
	l.mutex.Lock()
	l.listeners[stepID] = deliver
	l.mutex.Unlock()
	_, err := l.ask(call{Method: callListen, StepID: stepID})
	return err
}

// Release implements ledger.Ledger.
func (l *Client) Release(stepID int, outcome ledger.Outcome) error {
	l.mutex.Lock()
	delete(l.listeners, stepID)
	l.mutex.Unlock()
	_, err := l.ask(call{Method: callRelease, StepID: stepID, Outcome: outcome})
	return err
}

// Usage implements ledger.Ledger.
func (l *Client) Usage() (engine.Usage, error) {
	r, err := l.ask(call{Method: callUsage})
	return r.Usage, err
}

// Steps implements ledger.Inspector.
func (l *Client) Steps() ([]ledger.Step, error) {
	r, err := l.ask(call{Method: callSteps})
	return r.Steps, err
}

// Signal implements ledger.Inspector.
func (l *Client) Signal(stepID int, signal ledger.Signal) error {
	_, err := l.ask(call{Method: callSignal, StepID: stepID, Signal: signal})
	return err
}

// History implements ledger.Inspector.
func (l *Client) History() ([]ledger.Record, error) {
	r, err := l.ask(call{Method: callHistory})
	return r.Records, err
}
