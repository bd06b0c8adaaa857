package agent

// This file is both ends of a farm's links: one for each leased block, and one that carries the job's signals.

import (
	"cmp"
	"context"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// DialWorker returns a link to a farm's worker on a node.
func (c *Client) DialWorker(name string) (*wire.Link, error) {
	var result verdict
	link, err := c.reach(name, forFarm, new(farm.Fingerprint()), &result)
	if err == nil && result.err() != nil {
		link.Close()
		return nil, result.err()
	}
	return link, err
}

// hostWorker checks a version of its own, which spares every other step the time to work that out.
func (a *agent) hostWorker(link *wire.Link) {
	var fingerprint uint64
	if link.Receive(&fingerprint) != nil {
		return
	}
	if fingerprint != farm.Fingerprint() {
		accept(link, verdictOf(errOtherVersion))
		link.Finish()
		return
	}
	accept(link, verdictOf(nil))
	farm.Serve(link, func(home engine.Allocation) step.Runner {
		return step.Runner{Nodes: leasedNode{a, link, home}, Supervisor: a.supervisor}
	})
}

// leasedNode is the agent's own node, for the steps that its worker runs.
type leasedNode struct {
	*agent
	link *wire.Link
	home engine.Allocation
}

func (n leasedNode) Allocation() (engine.Allocation, error) { return n.home, nil }

func (n leasedNode) Prepare(ctx context.Context, described *node.Step, parts []node.Part, report func(int, node.Report)) ([]node.Handle, error) {
	n.localize(described, cmp.Or(n.link.PeerAddress(), n.address))
	tasks, err := n.runner.Load().Prepare(described, &parts[0], &n.hardware, func(news node.Report) {
		if n.aborted.Load() { // the farm is to blame the agent, and not the tasks
			n.link.Close()
		}
		report(0, news)
	})
	if err != nil {
		return nil, err
	}
	if n.isRetired() || ctx.Err() != nil { // asked last, as for any step
		tasks.Send(node.Order{Kind: node.Kill})
		return nil, node.ErrUnavailable
	}
	return []node.Handle{tasks}, nil
}

func (n leasedNode) Sweep(key process.StepKey, _ []string) error {
	return n.runner.Load().Sweep(process.Tracker{Key: key})
}

// FollowSignals passes on the job's signals as a node's agent gets them, with or without a step there, until that agent ends.
func (c *Client) FollowSignals(name string, deliver func(syscall.Signal)) error {
	link, err := c.reach(name, forSignals, nil, nil)
	if err != nil {
		return err
	}
	defer link.Close()
	for {
		var number syscall.Signal
		if err := link.Receive(&number); err != nil {
			return err
		}
		deliver(number)
	}
}

// tellSignals is no work that a retired agent would stay for.
func (a *agent) tellSignals(link *wire.Link) {
	a.followers.Store(link, true)
	defer a.followers.Delete(link)
	accept(link)
	link.Finish()
}
