package client

// This file is the calls to agents other than for running a step.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"

	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

// CleanUp ends a step's processes on the named nodes. It passes over a node that is down or silent, whose agent ends them itself.
func (c *Client) CleanUp(key process.StepKey, nodes []string) error {
	return c.cleanUp(process.Tracker{Key: key}, slices.Compact(slices.Sorted(slices.Values(nodes))))
}

// CleanUpThrough is CleanUp for a daemon that serves the ledger, and so needs the table as it is each time.
func CleanUpThrough(source protocol.TableSource, here string) func(process.StepKey, []string) error {
	return func(key process.StepKey, nodes []string) error {
		c := &Client{source: source, here: here, Patience: time.Minute}
		if err := c.refresh(nil); err != nil {
			return err
		}
		return c.CleanUp(key, nodes)
	}
}

func (c *Client) cleanUp(step process.Tracker, nodes []string) error {
	failures := c.each(nodes, func(_ int, known *view, member *protocol.Member) error {
		link, err := c.open(known, member, protocol.CleanUp, &step, nil)
		if err == nil {
			link.Close()
		} else if errors.As(err, new(*protocol.Error)) {
			err = fmt.Errorf("%s: %w", member.Name, err)
		}
		return err
	})
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil || errors.Is(err, protocol.ErrUnavailable) })
	all := multierror.Append(nil, failures...)
	all.ErrorFormat = func(failures []error) string { // one line, however many nodes failed alike
		if len(failures) == 1 {
			return failures[0].Error()
		}
		return fmt.Sprintf("%v (and likewise on %s)", failures[0], text.Count(len(failures)-1, "other node"))
	}
	return all.ErrorOrNil()
}

// FollowSignals passes on the job's signals as a node's agent gets them, with or without a step there, until that agent ends.
func (c *Client) FollowSignals(name string, deliver func(protocol.Signal)) {
	link, err := c.Open(name, protocol.JobSignals, nil, nil)
	if err != nil {
		return
	}
	defer link.Close()
	for {
		var signal protocol.Signal
		if err := link.Receive(&signal); err != nil {
			return
		}
		deliver(signal)
	}
}

// Ledger links to the ledger: through its host's agent or, if that host is no node of the job, through any.
func (c *Client) Ledger() (*remote.Client, error) {
	host := c.view().Ledger.Name
	return remote.Dial(func() (*wire.Link, error) {
		link, err := c.Open(c.wayTo(host), protocol.UseLedger, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the job's ledger on %s: %w", host, err)
		}
		return link, nil
	}, host)
}

func (c *Client) wayTo(host string) string {
	view := c.view()
	for _, name := range [...]string{host, c.here} {
		if view.member(name) != nil {
			return name
		}
	}
	for index := range view.Members {
		if view.Members[index].Usable() {
			return view.Members[index].Name
		}
	}
	return host
}
