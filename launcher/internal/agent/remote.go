package agent

// This file is the launcher's end of a share that an agent runs.

import (
	"fmt"

	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/wire"
)

type remoteShare struct {
	link   *wire.Link
	inputs credit
	ended  chan struct{}
}

// credit has room for a window of unacknowledged pieces.
type credit chan struct{}

// take waits for room, and gives up when stop is closed.
func (c credit) take(stop <-chan struct{}) bool {
	select {
	case c <- struct{}{}:
		return true
	case <-stop:
		return false
	}
}

func (c credit) giveBack() {
	select {
	case <-c:
	default:
	}
}

// Start runs a share on a node.
func (c *Client) Start(node string, spec share.Spec, report share.Reporter) (share.Handle, error) {
	link, err := c.reach(node, forShare)
	if err != nil {
		return nil, err
	}
	link.Send(&spec)
	remote := &remoteShare{link: link, inputs: make(credit, window), ended: make(chan struct{})}
	go func() {
		last, err := remote.follow(report)
		if err != nil {
			last = c.lost(node, spec.Mark, err)
		}
		report(last)
	}()
	return remote, nil
}

// lost has a dead agent's successor end what is left, so that the step's cores pass on empty.
func (c *Client) lost(node string, mark uint64, cause error) share.Report {
	if !wire.IsSilence(cause) {
		_ = c.sweepNode(mark, node) // the step has failed either way
	}
	return share.Report{Kind: share.Lost, Reason: fmt.Sprintf("the agent on %s %s", node, lossOf(cause))}
}

// Send implements share.Handle.
func (r *remoteShare) Send(order share.Order) {
	if order.Kind != share.Input || r.inputs.take(r.ended) {
		r.link.Send(&downward{&order})
	}
}

// follow passes on all reports but the last, which it returns once the output has been taken.
func (r *remoteShare) follow(report share.Reporter) (share.Report, error) {
	outputs, taken := make(chan share.Report, window), make(chan struct{})
	go func() {
		defer close(taken)
		for output := range outputs {
			report(output)
			r.link.Send(&downward{})
		}
	}()
	last, err := r.receive(report, outputs)
	r.link.Close()
	close(r.ended)
	close(outputs)
	<-taken
	return last, err
}

func (r *remoteShare) receive(report share.Reporter, outputs chan<- share.Report) (share.Report, error) {
	for {
		var message upward
		switch err := r.link.Receive(&message); {
		case err != nil:
			return share.Report{}, err
		case message.Report == nil:
			r.inputs.giveBack()
		case message.Report.Kind == share.Ended:
			return *message.Report, nil
		case message.Report.Kind == share.Output:
			outputs <- *message.Report
		default:
			report(*message.Report)
		}
	}
}
