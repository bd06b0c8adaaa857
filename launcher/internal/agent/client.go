package agent

// This file is a launcher's way to the agents.

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

const (
	// mostTries is how many agents of one node may fail in a row before a caller gives up.
	mostTries = 5
	// recheckAfter is how long a client believes that a node is down.
	recheckAfter = 2 * time.Second
)

// Client reaches a job's agents, and has those that are missing started.
type Client struct {
	directory Directory
	here      string
	latest    atomic.Pointer[view]
	losses    lossReport
}

// view is a roster with what is worked out from it.
type view struct {
	*Roster
	fetched    time.Time
	positions  func() map[string]int
	allocation func() (engine.Allocation, error)
}

var errNoCoordinator = errors.New("the job has no coordinator just now")

// NewClient asks for the roster. here is this host's name.
func NewClient(directory Directory, here string) (*Client, error) {
	c := &Client{directory: directory, here: here}
	if err := c.refresh(nil); err != nil {
		return nil, err
	}
	return c, nil
}

// ClientOf begins with a roster that the caller has.
func ClientOf(roster *Roster, directory Directory, here string) *Client {
	c := &Client{directory: directory, here: here}
	c.adopt(roster)
	return c
}

func (c *Client) refresh(lost []Loss) error {
	roster, err := c.directory(Query{lost})
	if roster == nil && err == nil {
		err = errNoCoordinator
	}
	if err == nil {
		c.adopt(roster)
	}
	return err
}

func (c *Client) adopt(roster *Roster) {
	c.latest.Store(&view{roster, time.Now(), sync.OnceValue(func() map[string]int {
		positions := make(map[string]int, len(roster.Members))
		for index := range roster.Members {
			positions[roster.Members[index].Name] = index
		}
		return positions
	}), sync.OnceValues(roster.Allocation)})
}

func (c *Client) view() *view { return c.latest.Load() }

func (v *view) member(name string) *Member {
	if index, found := v.positions()[name]; found {
		return &v.Members[index]
	}
	return nil
}

// Roster returns the latest roster that the client has had.
func (c *Client) Roster() *Roster { return c.view().Roster }

// Allocation returns the nodes that can be used now.
func (c *Client) Allocation() (engine.Allocation, error) {
	job, err := c.view().allocation()
	if known := c.view(); len(job.Nodes) < len(known.Members) && time.Since(known.fetched) > recheckAfter && c.refresh(nil) == nil {
		return c.view().allocation()
	}
	return job, err
}

func (r *Roster) connect(member *Member, here string) (*wire.Link, error) {
	if member.Name == here {
		if link, err := r.Secret.Dial(member.Socket); !errors.Is(err, unix.ECONNREFUSED) || member.Address == "" {
			return link, err
		}
	}
	return r.Secret.Dial(member.Address)
}

func (r *Roster) dial(member *Member, here string, why purpose, request, reply any) (*wire.Link, error) {
	link, err := r.connect(member, here)
	if err == nil {
		err = greet(link, member.Name, why, request, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the agent on %s: %w", member.Name, err)
	}
	return link, nil
}

// blamesAgent tells the failures that another agent could mend from this process's own.
func blamesAgent(err error) bool {
	return wire.IsSilence(err) || slices.ContainsFunc([]error{errRetired, io.EOF, io.ErrUnexpectedEOF, unix.ECONNREFUSED, unix.ECONNRESET, unix.EPIPE},
		func(kind error) bool { return errors.Is(err, kind) })
}

// downError is a node that the coordinator has given up for now.
type downError struct{ reason string }

func (e downError) Error() string        { return e.reason }
func (e downError) Is(target error) bool { return target == node.ErrUnavailable }

// each does work with the agents of the named nodes, side by side. Where an agent fails, it does so again with its successor.
func (c *Client) each(names []string, work func(index int, roster *Roster, member *Member) error) []error {
	failures, left := make([]error, len(names)), make([]int, len(names))
	for index := range left {
		left[index] = index
	}
	for try := 1; ; try++ {
		known := c.view()
		sideBySide(left, func(index int) { failures[index] = known.try(names[index], try > 1, index, work) })
		var lost []Loss
		left = slices.DeleteFunc(left, func(index int) bool {
			mendable := blamesAgent(failures[index])
			if mendable {
				lost = append(lost, known.lossOf(names[index], failures[index]))
			}
			return !mendable
		})
		if len(left) == 0 || try == mostTries {
			return failures
		}
		if err := c.refresh(lost); err != nil {
			for _, index := range left {
				failures[index] = err
			}
			return failures
		}
	}
}

// try takes a node for down only by a fresh roster.
func (v *view) try(name string, fresh bool, index int, work func(int, *Roster, *Member) error) error {
	switch member := v.member(name); {
	case member != nil && member.Status == Up:
		return work(index, v.Roster, member)
	case !fresh || member != nil && member.Usable():
		return fmt.Errorf("the agent on %s: %w", name, errRetired)
	case member == nil || member.Status == Left:
		return downError{name + " is no longer in the job"}
	default:
		return downError{member.Trouble}
	}
}

func (v *view) lossOf(name string, cause error) Loss {
	loss := Loss{Node: name, Silent: wire.IsSilence(cause)}
	if member := v.member(name); member != nil {
		loss.Socket = member.Socket
	}
	return loss
}

// sideBySide spares a lone node the goroutine, and a large job a burst of handshakes.
func sideBySide(indexes []int, work func(int)) {
	if len(indexes) == 1 {
		work(indexes[0])
		return
	}
	var group errgroup.Group
	group.SetLimit(wire.HandshakesAtOnce)
	for _, index := range indexes {
		group.Go(func() error { work(index); return nil })
	}
	_ = group.Wait()
}

func (c *Client) reach(name string, why purpose, request, reply any) (link *wire.Link, err error) {
	failures := c.each([]string{name}, func(_ int, roster *Roster, member *Member) error {
		link, err = roster.dial(member, c.here, why, request, reply)
		return err
	})
	return link, failures[0]
}

// Probe looks at a step's processes on a node.
func (c *Client) Probe(name string, request probe.Request) (reply probe.Reply, err error) {
	link, err := c.reach(name, forProbe, &request, &reply)
	if err == nil {
		link.Close()
	}
	return reply, err
}

// Sweep ends a step's processes on the named nodes. A node that is down gets no new step, and its agent ends them itself.
func (c *Client) Sweep(key process.StepKey, nodes []string) error {
	return c.sweep(process.Tracker{Key: key}, slices.Compact(slices.Sorted(slices.Values(nodes))))
}

func (c *Client) sweep(step process.Tracker, nodes []string) error {
	failures := c.each(nodes, func(_ int, roster *Roster, member *Member) error {
		var result verdict
		link, err := roster.dial(member, c.here, forSweep, &step, &result)
		if err != nil {
			return err
		}
		if link.Close(); result.err() != nil {
			return fmt.Errorf("%s: %s", member.Name, result.Text)
		}
		return nil
	})
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil || errors.Is(err, node.ErrUnavailable) })
	all := multierror.Append(nil, failures...)
	all.ErrorFormat = func(failures []error) string { // one line, however many nodes failed alike
		if len(failures) == 1 {
			return failures[0].Error()
		}
		return fmt.Sprintf("%v (and likewise on %s)", failures[0], text.Count(len(failures)-1, "other node"))
	}
	return all.ErrorOrNil()
}
