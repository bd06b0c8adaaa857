package agent

// This file leads launchers to the job's ledger.

import (
	"fmt"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Sweeper ends a step's processes on its nodes, for a process that serves the ledger.
func Sweeper(directory Directory, here string) ledger.Sweeper {
	return func(key process.StepKey, nodes []string) error {
		client, err := NewClient(directory, here)
		if err != nil {
			return err
		}
		return client.Sweep(key, nodes)
	}
}

// sweeper asks whoever serves the node by now, since the ledger's links outlast this agent's coordinator.
func (a *agent) sweeper() ledger.Sweeper {
	return Sweeper(func(query Query) (*Roster, error) { return Lookup(a.config.Scope, a.name, query) }, a.name)
}

func (a *agent) serveLedger(caller *wire.Link) {
	if a.ledger != nil {
		accept(caller)
		_ = remote.Serve(caller, a.stateDir, a.sweeper()) // what stays booked shows as orphaned
		return
	}
	if !a.tellCoordinator(Notice{Caller: true}) {
		return
	}
	select {
	case answer := <-a.answers:
		accept(caller)
		remote.Relay(caller, answer)
	case <-time.After(2 * wire.HandshakeLimit):
	}
}

func (a *agent) offerAnswer(answer *wire.Link) {
	accept(answer)
	select {
	case a.answers <- answer:
	case <-time.After(wire.HandshakeLimit):
		answer.Close()
	}
}

// SeesLedger tells whether this process can open the ledger's file itself.
func (c *Client) SeesLedger() bool {
	home := c.Roster().Home
	return home.Host == c.here && home.Mounts == Mounts()
}

// Ledger links to the ledger: through its home's agent or, if its home is no node of the job, through any.
func (c *Client) Ledger() (*remote.Client, error) {
	home := c.Roster().Home.Host
	return remote.Dial(func() (*wire.Link, error) {
		link, err := c.reach(c.wayTo(home), forLedger, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the job's ledger on %s: %w", home, err)
		}
		return link, nil
	}, home)
}

func (c *Client) wayTo(home string) string {
	view := c.view()
	for _, name := range [...]string{home, c.here} {
		if view.member(name) != nil {
			return name
		}
	}
	for index := range view.Members {
		if view.Members[index].Usable() {
			return view.Members[index].Name
		}
	}
	return home
}
