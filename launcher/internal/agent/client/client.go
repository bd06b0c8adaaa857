// Package client is the way to a job's agents. It holds a copy of the node table, and has missing agents started.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/stack"
	"glaunch/launcher/internal/sys/wire"
)

// mostTries is how many agents of one node may fail in a row before a caller gives up.
const mostTries = 5

// Client reaches a job's agents.
type Client struct {
	// Patience is how long a step outlasts the silence of a node, and Say gets news of long waits. Both are set before any call.
	Patience time.Duration
	Say      func(string)

	source   protocol.TableSource
	here     string
	seen     Seen
	saidSlow sync.Once
	mutex    sync.Mutex
	latest   *view
	losses   lossReport
	silent   sync.Map // the nodes that have been said to be
}

// Seen is the job as the caller's variables or host file have it.
type Seen struct {
	Nodes int
	Hosts []string // nil for all
}

// view is a node table with what is worked out from it.
type view struct {
	*protocol.NodeTable
	positions  func() map[string]int
	allocation func() (engine.Allocation, protocol.Health)
}

var errNoCoordinator = errors.New("the job has no coordinator just now")

// New begins with a table that the caller has. here is this host's name.
func New(table *protocol.NodeTable, source protocol.TableSource, here string, seen Seen) *Client {
	c := &Client{source: source, here: here, seen: seen, Patience: table.Site.NodeTimeout}
	c.adopt(table)
	return c
}

func (c *Client) say(news string) {
	if c.Say != nil {
		c.Say(news)
	}
}

// SayIfSlow tells of a long wait for the node table, unless stop is called first.
func SayIfSlow(say func(string)) (stop func() bool) {
	return time.AfterFunc(15*time.Second, func() { say("waiting for Slurm or ssh to start the job's agents, or for their coordinator to answer") }).Stop
}

func (c *Client) refresh(lost []protocol.Loss) error {
	defer SayIfSlow(func(news string) { c.saidSlow.Do(func() { c.say(news) }) })()
	table, err := c.source(protocol.TableRequest{Lost: lost})
	if table == nil && err == nil {
		err = errNoCoordinator
	}
	if err == nil {
		c.adopt(table)
	}
	return err
}

// adopt ignores a table that a later one has overtaken.
func (c *Client) adopt(table *protocol.NodeTable) {
	positions := func() map[string]int {
		positions := make(map[string]int, len(table.Members))
		for index := range table.Members {
			positions[table.Members[index].Name] = index
		}
		return positions
	}
	allocation := func() (engine.Allocation, protocol.Health) {
		return c.narrow(table.Allocation(c.seen.Nodes)), table.Health()
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if old := c.latest; old == nil || old.Generation <= table.Generation || !old.Credential.IsOf(table.Credential) {
		c.latest = &view{table, sync.OnceValue(positions), sync.OnceValues(allocation)}
	}
}

func (c *Client) narrow(job engine.Allocation) engine.Allocation {
	if c.seen.Hosts == nil {
		return job
	}
	byName := map[string]engine.Node{}
	for _, node := range job.Nodes {
		byName[node.Name] = node
	}
	like := job.Nodes[0] // for a host that no step has used yet
	job.Nodes = nil
	for _, name := range c.seen.Hosts {
		node, known := byName[name]
		if !known {
			node = like
			node.Name = name
		}
		job.Nodes = append(job.Nodes, node)
	}
	return job
}

func (c *Client) view() *view {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.latest
}

func (v *view) member(name string) *protocol.Member {
	if index, found := v.positions()[name]; found {
		return &v.Members[index]
	}
	return nil
}

// Allocation returns the job's nodes, and their health as of the latest table. The ledger may know better.
func (c *Client) Allocation() (engine.Allocation, protocol.Health) { return c.view().allocation() }

// Connect links to a member's agent.
func Connect(ctx context.Context, credential wire.Credential, member *protocol.Member, here string) (*wire.Link, error) {
	if member.Name == here {
		if link, err := credential.Dial(ctx, member.Socket, "", wire.Session{}); !errors.Is(err, unix.ECONNREFUSED) || member.Address == "" {
			return link, err
		}
	}
	return credential.Dial(ctx, member.Socket, member.Address, member.Session)
}

// Open calls a service of a member's agent, once. ctx ends only the wait for the reply. A patience of 0 is the link's own.
func Open(ctx context.Context, credential wire.Credential, member *protocol.Member, here string, patience time.Duration,
	service protocol.Service, request, reply any) (*wire.Link, error) {
	link, err := Connect(ctx, credential, member, here)
	if err == nil {
		defer link.BreakWith(ctx)()
		link.SetPatience(cmp.Or(patience, link.Patience()))
		err = rpc.Open(link, member.Name, service, request, reply)
	}
	return link, naming(ctx, member, err)
}

// naming leaves an agent's own refusal as it is.
func naming(ctx context.Context, member *protocol.Member, err error) error {
	if err == nil || errors.As(err, new(*protocol.Error)) {
		return err
	}
	return fmt.Errorf("cannot reach the agent on %s: %w", member.Name, cmp.Or(context.Cause(ctx), err))
}

// Open calls a service on a node. Where the agent fails, it calls its successor.
func (c *Client) Open(name string, service protocol.Service, request, reply any) (link *wire.Link, err error) {
	failures := c.each([]string{name}, func(_ int, known *view, member *protocol.Member) error {
		link, err = c.open(known, member, service, request, reply)
		return err
	})
	return link, failures[0]
}

func (c *Client) open(known *view, member *protocol.Member, service protocol.Service, request, reply any) (*wire.Link, error) {
	w, ctx := c.newWatch(context.Background(), known, member)
	link, err := Open(ctx, known.Credential, member, c.here, c.patience(), service, request, reply)
	w.link.Store(link)
	w.ended.Store(err != nil)
	return link, err
}

// blamesAgent tells the failures that another agent could mend from this process's own.
func blamesAgent(err error) bool {
	return slices.ContainsFunc([]error{protocol.ErrRetired, io.EOF, io.ErrUnexpectedEOF, unix.ECONNREFUSED, unix.ECONNRESET, unix.EPIPE},
		func(kind error) bool { return errors.Is(err, kind) })
}

type work func(index int, known *view, member *protocol.Member) error

// each does work with the agents of the named nodes, side by side. Where an agent fails, it does so again with its successor.
func (c *Client) each(names []string, do work) []error {
	failures, left := make([]error, len(names)), make([]int, len(names))
	for index := range left {
		left[index] = index
	}
	for try := 1; ; try++ {
		known := c.view()
		sideBySide(left, func(index int) { failures[index] = known.try(names[index], try > 1, index, do) })
		c.reportSilent(known, names, left, failures)
		left = slices.DeleteFunc(left, func(index int) bool { return !blamesAgent(failures[index]) })
		if len(left) == 0 || try == mostTries {
			return failures
		}
		var lost []protocol.Loss
		for _, index := range left {
			lost = append(lost, known.lossOf(names[index], failures[index]))
		}
		if err := c.refresh(lost); err != nil {
			for _, index := range left {
				failures[index] = err
			}
			return failures
		}
	}
}

// reportSilent turns silence into protocol.ErrUnavailable, and waits a moment for a table that shows it.
func (c *Client) reportSilent(known *view, names []string, tried []int, failures []error) {
	var reported <-chan struct{}
	for _, index := range tried {
		if wire.IsSilence(failures[index]) {
			loss := known.lossOf(names[index], failures[index])
			failures[index], reported = protocol.Errorf(protocol.ErrUnavailable, "%v", loss), c.report(loss)
		}
	}
	if reported != nil {
		await(reported, time.Second)
	}
}

// try takes a node for down only by a fresh table.
func (v *view) try(name string, fresh bool, index int, do work) error {
	switch member := v.member(name); {
	case member != nil && member.Status == protocol.Up:
		return do(index, v, member)
	case !fresh || member != nil && member.Usable() && member.Status != protocol.Silent:
		return fmt.Errorf("the agent on %s: %w", name, protocol.ErrRetired)
	case member == nil || member.Status == protocol.Left:
		return protocol.Errorf(protocol.ErrUnavailable, "%s is no longer in the job", name)
	default:
		return protocol.Errorf(protocol.ErrUnavailable, "%s", member.Trouble)
	}
}

// lossOf names no socket for an agent that was not tried, since that one may be well by now.
func (v *view) lossOf(name string, cause error) protocol.Loss {
	loss := protocol.Loss{Node: name, Silent: wire.IsSilence(cause)}
	if member := v.member(name); member != nil && member.Status == protocol.Up {
		loss.Socket = member.Socket
	}
	return loss
}

// sideBySide spares a lone node the goroutine, and a large job a burst of handshakes.
func sideBySide(indexes []int, do func(int)) {
	if len(indexes) == 1 {
		do(indexes[0])
		return
	}
	var group errgroup.Group
	group.SetLimit(wire.HandshakesAtOnce)
	for _, index := range indexes {
		group.Go(func() error {
			stack.Grow()
			do(index)
			return nil
		})
	}
	_ = group.Wait()
}
