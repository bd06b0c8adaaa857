package agent

// This file is the launcher's end of a step that agents run.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// verdictLimit is how long a cancelled step waits to hear whether its tasks have started. An agent may be stopped.
const verdictLimit = 2 * time.Second

type remoteTasks struct {
	link    *wire.Link
	member  *Member
	started bool // without an order
	inputs  credit
	ended   chan struct{}
}

// Prepare readies all of a step's nodes, or none. A step for this node alone starts at once, since a local link shows
// for certain whether its agent took it. Any other waits for its order, so that a node's failure leaves nothing half run.
func (c *Client) Prepare(ctx context.Context, step *node.Step, parts []node.Part, report func(int, node.Report)) ([]node.Handle, error) {
	encoded, names := codec.Encode(nil, step), make([]string, len(parts))
	for index := range parts {
		names[index] = parts[index].Plan.Node
	}
	remotes, done, abandoned := make([]*remoteTasks, len(parts)), make(chan error), make(chan struct{})
	var mayRun atomic.Bool
	go func() {
		failures := c.each(names, func(index int, roster *Roster, member *Member) (err error) {
			remotes[index], err = c.assign(ctx, roster, member, &assignment{encoded, parts[index], len(parts) == 1}, &mayRun)
			return err
		})
		err := firstFailure(failures)
		select {
		case done <- err:
			if err == nil {
				return
			}
		case <-abandoned:
		}
		for _, remote := range slices.DeleteFunc(remotes, func(r *remoteTasks) bool { return r == nil }) {
			remote.link.Send(&downward{&node.Order{Kind: node.Kill}})
			remote.link.Close()
		}
	}()
	if err := awaitVerdicts(ctx, done, &mayRun); err != nil {
		close(abandoned)
		return nil, err
	}
	handles := make([]node.Handle, len(parts))
	for index, remote := range remotes {
		handles[index] = remote
		go c.follow(remote, step.Key, &parts[index], func(news node.Report) { report(index, news) })
	}
	return handles, nil
}

// awaitVerdicts lets a cancelled step go only while it has no tasks, since its resources pass on at once.
func awaitVerdicts(ctx context.Context, done <-chan error, mayRun *atomic.Bool) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	if mayRun.Load() {
		select {
		case err := <-done:
			if err == nil {
				return nil
			}
		case <-time.After(verdictLimit):
		}
	}
	return context.Cause(ctx)
}

// firstFailure prefers one that placing the step again cannot mend.
func firstFailure(failures []error) (first error) {
	for _, err := range failures {
		if err != nil && (first == nil || errors.Is(first, node.ErrUnavailable) && !errors.Is(err, node.ErrUnavailable)) {
			first = err
		}
	}
	return first
}

func (c *Client) assign(ctx context.Context, roster *Roster, member *Member, given *assignment, mayRun *atomic.Bool) (*remoteTasks, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var result verdict
	link, err := roster.connect(member, c.here)
	if err == nil {
		// Set before ctx is asked, so that a cancellation either sees it or is seen.
		mayRun.Store(given.AtOnce && link.IsLocal())
		given.AtOnce = given.AtOnce && link.IsLocal() && ctx.Err() == nil
		err = greet(link, member.Name, forStep, given, &result)
	}
	if errors.Is(err, syscall.EMFILE) {
		return nil, fmt.Errorf("cannot reach the agent on %s: %w; a step needs a descriptor for each node, so raise ulimit -n", member.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the agent on %s: %w", member.Name, err)
	}
	if err := result.err(); err != nil {
		link.Close()
		return nil, err
	}
	return &remoteTasks{link: link, member: member, started: given.AtOnce, inputs: make(credit, window), ended: make(chan struct{})}, nil
}

// Send implements node.Handle.
func (r *remoteTasks) Send(order node.Order) {
	if order.Kind == node.Start && r.started || order.Kind == node.Input && !r.inputs.take(r.ended) {
		return
	}
	r.link.Send(&downward{&order})
}

func (c *Client) follow(r *remoteTasks, key process.StepKey, part *node.Part, report node.Reporter) {
	last, err := r.follow(report)
	if err != nil {
		last = node.Report{Kind: node.Lost, Reason: c.explainLoss(r.member, process.Tracker{Key: key, Ranks: node.Ranks(&part.Plan)}, err)}
	}
	report(last)
}

// explainLoss has a dead agent's successor end what is left, so that the step's cores pass on empty.
func (c *Client) explainLoss(lost *Member, tasks process.Tracker, cause error) string {
	if c.losses.report(c, Loss{lost.Name, lost.Socket, wire.IsSilence(cause)}) != nil || wire.IsSilence(cause) {
		return LossOf(lost.Name, cause)
	}
	_ = c.sweep(tasks, []string{lost.Name}) // the step has failed either way
	switch now := c.view().member(lost.Name); {
	case now == nil || now.Status == Left:
		return lost.Name + " is no longer in the job"
	case now.CancelledSocket == lost.Socket:
		return "someone cancelled the Slurm step that holds glaunch's agents and so all of its steps; to end one step, use glaunchctl cancel STEP"
	}
	return LossOf(lost.Name, cause)
}

// follow passes on all reports but the last, which it returns once the output has been taken.
func (r *remoteTasks) follow(report node.Reporter) (node.Report, error) {
	outputs, taken := make(chan node.Report, window), make(chan struct{})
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

func (r *remoteTasks) receive(report node.Reporter, outputs chan<- node.Report) (node.Report, error) {
	for {
		var message upward
		switch err := r.link.Receive(&message); {
		case err != nil:
			return node.Report{}, err
		case message.Report == nil:
			r.inputs.giveBack()
		case message.Report.Kind == node.Ended:
			return *message.Report, nil
		case message.Report.Kind == node.Output:
			outputs <- *message.Report
		default:
			report(*message.Report)
		}
	}
}
