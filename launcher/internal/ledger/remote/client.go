package remote

// This file is the ledger's methods as calls.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

// cancelPatience is how long a cancelled booking waits to hear that it has left the queue.
const cancelPatience = 2 * time.Second

func (c *Client) ask(what call) (*reply, error) {
	r := <-c.begin(what).done
	return r, r.Error.Err()
}

func (c *Client) do(what call) error {
	_, err := c.ask(what)
	return err
}

// prepareHistory is for a file that the server will open, which has another folder and another umask.
func prepareHistory(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	_ = history.Prepare(path) // the server reports a failure, since only its host need have the file
	return filepath.Abs(path)
}

// Book implements ledger.Ledger.
func (c *Client) Book(ctx context.Context, step protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	return c.book(ctx, call{Method: callBook, Request: &step}, waiting)
}

// Rebook implements ledger.Ledger.
func (c *Client) Rebook(ctx context.Context, stepID int, step protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	if err := c.change(stepID, func(held *heldStep) { held.rebooking = true }); err != nil {
		return protocol.Booking{}, err
	}
	return c.book(ctx, call{Method: callRebook, StepID: stepID, Request: &step}, waiting)
}

func (c *Client) book(ctx context.Context, what call, waiting func(string)) (_ protocol.Booking, err error) {
	if what.Request.HistoryFile, err = prepareHistory(what.Request.HistoryFile); err != nil {
		return protocol.Booking{}, err
	}
	for x := c.begin(what); ; {
		select {
		case r := <-x.done:
			return r.Booking, r.Error.Err()
		case reason := <-x.waiting:
			if waiting != nil {
				waiting(reason)
			}
			waiting = nil
		case <-ctx.Done():
			return c.giveUp(ctx, x)
		}
	}
}

// giveUp passes on a booking that was made first. One that comes too late for that is released.
func (c *Client) giveUp(ctx context.Context, x *exchange) (protocol.Booking, error) {
	if c.cancel(x) {
		select {
		case r := <-x.done:
			if r.Error == nil {
				return r.Booking, nil
			}
			return protocol.Booking{}, context.Cause(ctx)
		case <-time.After(cancelPatience):
		}
	}
	go func() {
		if r := <-x.done; r.Error == nil {
			_ = c.Release(r.Booking.StepID, protocol.Outcome{Status: 1}) // our exit frees it too
		}
	}()
	return protocol.Booking{}, context.Cause(ctx)
}

func (c *Client) change(stepID int, work func(*heldStep)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.steps[stepID] == nil {
		return fmt.Errorf("step %d is %w", stepID, protocol.ErrNotBooked)
	}
	work(c.steps[stepID])
	return nil
}

// Listen implements ledger.Ledger. A step that lost its booking during a break gets SIGKILL.
func (c *Client) Listen(stepID int, deliver func(protocol.Signal)) error {
	var known heldStep
	if err := c.change(stepID, func(held *heldStep) { held.deliver, known = deliver, *held }); err != nil {
		return err
	}
	if known.lost {
		go deliver(protocol.UserSignal(syscall.SIGKILL))
		return nil
	}
	return c.do(call{Method: callListen, StepID: stepID, Count: known.heard})
}

// Identify implements ledger.Ledger.
func (c *Client) Identify(stepID int, as ledger.SlurmStep) error {
	return c.do(call{Method: callIdentify, StepID: stepID, Slurm: as})
}

// Release implements ledger.Ledger.
func (c *Client) Release(stepID int, outcome protocol.Outcome) error {
	if err := c.change(stepID, func(held *heldStep) { held.deliver = nil }); err != nil {
		return err
	}
	return c.do(call{Method: callRelease, StepID: stepID, Outcome: outcome})
}

// Usage implements ledger.Ledger.
func (c *Client) Usage() (engine.Usage, error) {
	r, err := c.ask(call{Method: callUsage})
	return r.Usage, err
}

// Steps implements ledger.Inspector.
func (c *Client) Steps() ([]ledger.Step, error) {
	r, err := c.ask(call{Method: callSteps})
	return r.Steps, err
}

// Signal implements ledger.Inspector.
func (c *Client) Signal(stepID int, signal protocol.Signal) error {
	return c.do(call{Method: callSignal, StepID: stepID, Signal: signal})
}

// History implements ledger.Inspector.
func (c *Client) History() (history.Files, error) {
	return history.Spool(func(to *os.File) error {
		for offset := 0; ; {
			r, err := c.ask(call{Method: callHistory, Count: offset})
			if err == nil {
				_, err = to.Write(r.History)
			}
			if err != nil || len(r.History) < historyPage {
				return err
			}
			offset += historyPage
		}
	})
}

// Shrink implements ledger.Lessor.
func (c *Client) Shrink(stepID int, keep engine.Holding) error {
	return c.do(call{Method: callShrink, StepID: stepID, Keep: keep})
}

// ReserveStepIDs implements ledger.Lessor.
func (c *Client) ReserveStepIDs(count int) (first int, err error) {
	r, err := c.ask(call{Method: callReserveStepIDs, Count: count})
	return r.FirstID, err
}

// Remember implements ledger.Lessor. A break at the wrong moment adds the records twice, rather than not at all.
func (c *Client) Remember(records []ledger.Record, historyFile string) (err error) {
	if historyFile, err = prepareHistory(historyFile); err != nil {
		return err
	}
	return c.do(call{Method: callRemember, Records: records, File: historyFile})
}

// Wanted implements ledger.Lessor.
func (c *Client) Wanted() (nodes []string, err error) {
	r, err := c.ask(call{Method: callWanted})
	return r.Nodes, err
}

// Announce implements ledger.Lessor. A break withdraws the farm until the next call.
func (c *Client) Announce(farm ledger.Farm) error {
	return c.do(call{Method: callAnnounce, Farm: farm})
}
