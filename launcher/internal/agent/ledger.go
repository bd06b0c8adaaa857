package agent

import (
	"errors"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/wire"
)

// Ledger links to the ledger through this node's agent.
func (c *Client) Ledger() (*remote.Client, error) {
	return remote.Dial(func() (*wire.Link, error) { return c.reach(c.Roster().Here, forLedger) }, c.Roster().Home)
}

// Sweeper ends a step's processes here and, if the job has agents, on its nodes.
func Sweeper(stateDir string) ledger.Sweeper {
	return func(mark uint64, nodes []string) error {
		client, err := Find(stateDir)
		if client != nil {
			err = client.Sweep(mark, nodes)
		}
		if err != nil {
			return err
		}
		if client == nil { // the nodes may be a rehearsal's
			for _, node := range nodes {
				err = errors.Join(err, process.Sweep(NodeMark(mark, node)))
			}
		}
		return errors.Join(err, process.Sweep(mark))
	}
}

func (h *hub) answer(member Member) {
	link, _, err := h.dialer.dial(&member, forAnswer)
	if err == nil {
		err = errors.Join(remote.Serve(link, h.StateDir, Sweeper(h.StateDir)), h.ledger.Reap())
	}
	if err != nil {
		h.note("serving the ledger to %s: %v", member.Name, err)
	}
}
