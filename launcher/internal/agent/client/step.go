package client

// This file is the launcher's end of a step that agents run.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/stack"
	"glaunch/launcher/internal/sys/wire"
)

// replyLimit is how long a cancelled step waits to hear whether its tasks have started. An agent may be stopped.
const replyLimit = 2 * time.Second

type remoteTasks struct {
	link    *wire.Link
	stream  *rpc.Stream[protocol.Request, protocol.Event]
	member  *protocol.Member
	started bool // without a request

	onEvent protocol.EventHandler
	line    *longLine
	joining bool // it holds the line
}

// mostJoined is the longest line that is written in one piece.
const mostJoined = 1 << 20

// longLine joins the pieces of a line again. No other output of the step passes while a node has the lock,
// so a longer line than mostJoined stays whole though it is written as it comes.
type longLine struct {
	sync.RWMutex
	protocol.Event
}

// Prepare readies all of a step's nodes, or none. A step for this node alone starts at once, since a local link shows
// for certain whether its agent took it. Any other waits for its request, so that a node's failure leaves nothing half run.
func (c *Client) Prepare(ctx context.Context, step *protocol.Step, parts []protocol.Part, onEvent func(int, protocol.Event)) ([]protocol.Handle, error) {
	encoded, names := codec.Encode(nil, step), make([]string, len(parts))
	for index := range parts {
		names[index] = parts[index].Plan.Node
	}
	remotes, done, abandoned := make([]*remoteTasks, len(parts)), make(chan error), make(chan struct{})
	var mayRun atomic.Bool
	stack.Go(func() {
		err := c.awaitSilent(ctx, names)
		if err == nil {
			err = firstFailure(c.each(names, func(index int, known *view, member *protocol.Member) (err error) {
				given := &protocol.Assignment{Step: encoded, Part: parts[index], AtOnce: len(parts) == 1}
				remotes[index], err = c.assign(ctx, known, member, given, &mayRun)
				return err
			}))
		}
		select {
		case done <- err:
			if err == nil {
				return
			}
		case <-abandoned:
		}
		for _, remote := range slices.DeleteFunc(remotes, func(r *remoteTasks) bool { return r == nil }) {
			remote.Send(protocol.Killing().Request())
			remote.link.Close()
		}
	})
	if err := awaitReplies(ctx, done, &mayRun); err != nil {
		close(abandoned)
		return nil, err
	}
	handles, line := make([]protocol.Handle, len(parts)), &longLine{}
	for index, remote := range remotes {
		handles[index], remote.line = remote, line
		remote.onEvent = func(event protocol.Event) { onEvent(index, event) }
		stack.Go(func() { c.follow(remote, step.Key, &parts[index]) })
	}
	return handles, nil
}

// awaitReplies lets a cancelled step go only while it has no tasks, since its resources pass on at once.
func awaitReplies(ctx context.Context, done <-chan error, mayRun *atomic.Bool) error {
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
		case <-time.After(replyLimit):
		}
	}
	return context.Cause(ctx)
}

// firstFailure prefers one that placing the step again cannot mend.
func firstFailure(failures []error) (first error) {
	for _, err := range failures {
		if err != nil && (first == nil || errors.Is(first, protocol.ErrUnavailable) && !errors.Is(err, protocol.ErrUnavailable)) {
			first = err
		}
	}
	return first
}

func (c *Client) assign(ctx context.Context, known *view, member *protocol.Member, given *protocol.Assignment, mayRun *atomic.Bool) (*remoteTasks, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w, watched := c.newWatch(context.Background(), known, member)
	link, err := Connect(watched, known.Credential, member, c.here)
	if errors.Is(err, syscall.EMFILE) {
		err = fmt.Errorf("%w; a step needs a descriptor for each node, so raise ulimit -n", err)
	}
	if err == nil {
		// Set before ctx is asked, so that a cancellation either sees it or is seen.
		mayRun.Store(given.AtOnce && link.IsLocal())
		given.AtOnce = given.AtOnce && link.IsLocal() && ctx.Err() == nil
		err = c.offer(watched, w, link, given)
	}
	if err != nil {
		w.ended.Store(true)
		return nil, naming(watched, member, err)
	}
	r := &remoteTasks{link: link, member: member, started: given.AtOnce}
	r.stream = rpc.NewStream[protocol.Request](link, r.takeOutput)
	return r, nil
}

// offer bears silence as a running step does if the tasks may have started, since the step must then not go elsewhere.
func (c *Client) offer(watched context.Context, w *watch, link *wire.Link, given *protocol.Assignment) error {
	link.SetPatience(c.patience())
	defer w.link.Store(link)
	if !given.AtOnce {
		defer link.BreakWith(watched)()
		return rpc.Open(link, w.member.Name, protocol.RunStep, given, nil)
	}
	w.link.Store(link)
	err := rpc.Open(link, w.member.Name, protocol.RunStep, given, nil)
	if wire.IsSilence(err) {
		return errors.New(c.gaveUp(w.member.Name))
	}
	return err
}

// Send implements protocol.Handle.
func (r *remoteTasks) Send(request protocol.Request) {
	if request.Kind == protocol.Input {
		_ = r.stream.SendPiece(&request) // tasks that have ended need no input
	} else if request.Kind != protocol.Start || !r.started {
		r.stream.Send(&request)
	}
}

func (r *remoteTasks) takeOutput(piece *protocol.Event) {
	if !piece.Continues && !r.joining {
		r.line.RLock()
		defer r.line.RUnlock()
		r.onEvent(*piece)
		return
	}
	if !r.joining {
		r.line.Lock()
		r.joining, r.line.Destination = true, piece.Destination
	}
	if len(r.line.Data) >= mostJoined {
		r.onEvent(r.line.Event)
		r.line.Data = r.line.Data[:0]
	}
	r.line.Data = append(r.line.Data, piece.Data...)
	if !piece.Continues {
		r.finishLine()
	}
}

func (r *remoteTasks) finishLine() {
	if r.joining {
		r.onEvent(r.line.Event)
		r.joining, r.line.Data = false, r.line.Data[:0]
		r.line.Unlock()
	}
}

// follow passes on a node's events, and the last once the output has been taken.
func (c *Client) follow(r *remoteTasks, key process.StepKey, part *protocol.Part) {
	event, err := r.stream.Receive()
	for err == nil && event.Kind != protocol.Ended {
		r.onEvent(*event)
		event, err = r.stream.Receive()
	}
	r.stream.Close()
	r.stream.Flush()
	r.finishLine()
	if err != nil {
		reason := c.explainLoss(r.member, process.Tracker{Key: key, Ranks: protocol.Ranks(&part.Plan)}, err)
		event = &protocol.Event{Kind: protocol.Lost, Error: protocol.ErrorOf(reason)}
	}
	r.onEvent(*event)
}

// explainLoss has a dead agent's successor end what is left, so that the step's cores pass on empty.
func (c *Client) explainLoss(lost *protocol.Member, tasks process.Tracker, cause error) error {
	loss := protocol.Loss{Node: lost.Name, Socket: lost.Socket, Silent: wire.IsSilence(cause)}
	if reported := c.report(loss); loss.Silent {
		return errors.New(c.gaveUp(lost.Name))
	} else if !errors.Is(cause, errLeft) {
		cleaned := make(chan struct{})
		go func() {
			defer close(cleaned)
			<-reported
			_ = c.cleanUp(tasks, []string{lost.Name}) // the step has failed either way
		}()
		await(cleaned, time.Minute)
	}
	switch now := c.view().member(lost.Name); {
	case now == nil || now.Status == protocol.Left:
		return errors.New(lost.Name + " is no longer in the job")
	case now.CancelledSocket == lost.Socket:
		return protocol.Errorf(protocol.ErrCancelled, "someone cancelled the Slurm step that holds glaunch's agents and so all of its steps; to end one step, use glaunchctl cancel STEP")
	}
	return errors.New(loss.String())
}
