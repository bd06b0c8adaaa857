package client

// This file finds out whether an agent answers, for as long as a link to it is open. A link that goes quiet only raises a doubt.
// A new connection settles it: that shows that the agent runs, and not just its kernel, and it does not wait for TCP to try again.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

const (
	pingPause = 2 * time.Second
	pingLimit = 3 * time.Second
)

var errLeft = errors.New("it is no longer in the job")

// Ping calls an agent over a new connection, which also keeps the link with that id from being given up.
func Ping(credential wire.Credential, member *protocol.Member, here string, link uint64) error {
	ctx, cancel := context.WithTimeout(context.Background(), pingLimit)
	defer cancel()
	pinged, err := Open(ctx, credential, member, here, 0, protocol.Ping, &link, nil)
	if err == nil {
		pinged.Close()
	}
	return err
}

// watch follows one link. Its time is counted in pings, so a launcher that was stopped blames nobody.
type watch struct {
	client *Client
	view   *view
	member *protocol.Member
	giveUp context.CancelCauseFunc   // the call, until it has its reply
	link   atomic.Pointer[wire.Link] // from then on
	ended  atomic.Bool               // the call has failed
}

// newWatch returns a context that ends if the agent falls silent before the call has its reply.
func (c *Client) newWatch(ctx context.Context, known *view, member *protocol.Member) (*watch, context.Context) {
	w := &watch{client: c, view: known, member: member}
	ctx, w.giveUp = context.WithCancelCause(ctx)
	time.AfterFunc(pingPause, w.check)
	return w, ctx
}

func (w *watch) isOver() bool {
	link := w.link.Load()
	return w.ended.Load() || link != nil && link.IsClosed()
}

func (w *watch) check() {
	if w.isOver() {
		return
	}
	link := w.link.Load()
	if link == nil {
		if err := Ping(w.view.Credential, w.member, w.client.here, 0); wire.IsSilence(err) && w.link.Load() == nil {
			w.giveUp(wire.ErrSilence)
		}
	} else if answered := link.Ping(); !answered {
		w.doubt(link)
	}
	time.AfterFunc(pingPause+time.Duration(len(w.view.Members))*time.Millisecond, w.check)
}

// doubt returns when the agent answers, or has been given up.
func (w *watch) doubt(link *wire.Link) {
	c, name := w.client, w.member.Name
	for silence := pingPause; !w.isOver(); {
		next := time.After(pingLimit)
		err := Ping(w.view.Credential, w.member, c.here, link.ID)
		answered := link.Ping()
		switch {
		case answered || !wire.IsSilence(err) && !errors.Is(err, syscall.ECONNREFUSED):
			link.Touch()
			c.noteAnswer(name)
			return
		case !wire.IsSilence(err):
			link.Break(io.EOF)
			return
		}
		c.report(w.view.lossOf(name, err))
		<-next
		known := c.view()
		if !known.Suspended {
			silence += pingLimit
		}
		switch now := known.member(name); {
		case now == nil || now.Status == protocol.Left:
			link.Break(errLeft)
		case silence >= link.Patience():
			c.silent.Delete(name)
			link.Break(wire.ErrSilence)
		case silence > 2*pingLimit:
			c.noteSilence(name)
		}
	}
}

func (c *Client) noteSilence(name string) {
	if _, said := c.silent.LoadOrStore(name, true); !said {
		slog.Debug("silent", "node", name)
		c.say(fmt.Sprintf("node %s is silent; waiting for it for up to %s (--node-timeout)", name, text.Clock(c.Patience)))
	}
}

func (c *Client) noteAnswer(name string) {
	if _, said := c.silent.LoadAndDelete(name); said {
		slog.Debug("answers", "node", name)
		c.say("node " + name + " is back")
	}
}

// awaitSilent is for a step that the ledger could place nowhere else. It returns once none of the nodes is silent.
func (c *Client) awaitSilent(ctx context.Context, names []string) error {
	isSilent := func(name string) bool {
		member := c.view().member(name)
		return member != nil && member.Status == protocol.Silent
	}
	silent := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isSilent(name) })
	for waited := time.Duration(0); len(silent) > 0; {
		if err := c.refresh(nil); err != nil {
			return err
		}
		silent = slices.DeleteFunc(silent, func(name string) bool {
			if member := c.view().member(name); member != nil && member.Status == protocol.Up {
				c.noteAnswer(name)
			}
			return !isSilent(name)
		})
		switch {
		case len(silent) == 0:
			return nil
		case waited >= c.Patience:
			return protocol.Errorf(protocol.ErrNodesDown, "%s, and the step does not fit the rest of the job", c.gaveUp(silent[0]))
		case !c.view().Suspended:
			c.noteSilence(silent[0])
			waited += time.Second
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
	return nil
}

func (c *Client) gaveUp(name string) string {
	return fmt.Sprintf("%v for %s (--node-timeout)", protocol.Loss{Node: name, Silent: true}, text.Clock(c.Patience))
}

// patience is the caller's for a link whose agent is to have c.Patience.
func (c *Client) patience() time.Duration { return c.Patience + rpc.Margin }
