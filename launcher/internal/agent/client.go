package agent

// This file is a launcher's way to the agents.

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/wire"
)

const (
	// restartLimit is how long a dead agent's successor may take.
	restartLimit = 20 * time.Second
	rosterPause  = 20 * time.Millisecond
)

// unlistedError marks an agent that the hub has given up, and whose tasks have therefore ended or soon will.
type unlistedError struct{ error }

// Client reaches a job's agents, also those that were restarted since it was made.
type Client struct {
	stateDir string
	mutex    sync.Mutex
	roster   *Roster
}

// Find returns a client for the agents of a state folder, or nil if there are none.
func Find(stateDir string) (*Client, error) {
	roster, err := ReadRoster(stateDir)
	if roster == nil || err != nil {
		return nil, err
	}
	return &Client{stateDir: stateDir, roster: roster}, nil
}

// Settled is Find, but waits a while for the agents that are being restarted.
func Settled(stateDir string) (*Client, error) {
	for deadline := time.Now().Add(restartLimit); ; time.Sleep(rosterPause) {
		client, err := Find(stateDir)
		if client == nil || len(client.roster.namesOf(Starting)) == 0 || time.Now().After(deadline) {
			return client, err
		}
	}
}

// Roster returns the latest roster that the client has read.
func (c *Client) Roster() *Roster {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.roster
}

func (c *Client) reread() bool {
	roster, err := ReadRoster(c.stateDir)
	if roster == nil || err != nil {
		return false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.roster = roster
	return true
}

// reach dials a node's agent. If that has died, it waits for the hub to replace it or to give up.
func (c *Client) reach(node string, why purpose) (*wire.Link, error) {
	deadline := time.Now().Add(restartLimit)
	link, err := c.dial(node, why)
	for pause := rosterPause; err != nil && time.Now().Before(deadline); pause = min(pause*5/4, time.Second) {
		time.Sleep(pause)
		if !c.reread() {
			return nil, unlistedError{fmt.Errorf("cannot reach %s: the job's agents have ended", node)}
		}
		if link, err = c.dial(node, why); errors.As(err, &unlistedError{}) {
			break
		}
	}
	return link, err
}

func (c *Client) dial(node string, why purpose) (*wire.Link, error) {
	roster := c.Roster()
	switch member := roster.member(node); {
	case member == nil || member.Status == Down:
		return nil, unlistedError{fmt.Errorf("cannot reach %s; later steps leave it out until it answers again", node)}
	case member.Status == Starting:
		return nil, fmt.Errorf("the agent on %s has ended, and its successor has not started within %v", node, restartLimit)
	default:
		link, _, err := roster.dial(member, why)
		return link, err
	}
}

// Sweep ends a step's processes on the named nodes. A node that is down gets no new step, and its agent ends them itself.
func (c *Client) Sweep(mark uint64, nodes []string) error {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	failures := make([]error, len(nodes))
	var sweeps sync.WaitGroup
	for index, node := range nodes {
		sweeps.Go(func() { failures[index] = c.sweepNode(mark, node) })
	}
	sweeps.Wait()
	return errors.Join(failures...)
}

func (c *Client) sweepNode(mark uint64, node string) error {
	link, err := c.reach(node, forSweep)
	if errors.As(err, &unlistedError{}) {
		return nil
	}
	if err != nil {
		return err
	}
	defer link.Close()
	link.Send(&mark)
	if err := receiveVerdict(link); err != nil {
		return fmt.Errorf("%s: %w", node, err)
	}
	return nil
}
