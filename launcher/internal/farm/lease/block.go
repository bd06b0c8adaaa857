package lease

// This file is one block, from its booking to its release.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/wire"
)

// retryPause is how long a node is left alone after a failure that its health does not explain.
const retryPause = 30 * time.Second

// block has a goroutine of its own, which reads the worker's events.
type block struct {
	pool   *Pool
	name   string
	node   engine.Allocation // with that alone
	plans  []engine.Plan     // by slot
	freed  []bool
	key    process.StepKey
	stepID int

	// The rest is under the pool's lock.
	load      *load
	link      *wire.Link
	stream    *rpc.Stream[request, event] // nil until the worker can take items, and again when it has gone
	slots     int
	items     int             // assigned and not released
	running   map[int]*leased // those that the worker has not reported on, by step id
	listed    bool            // among the open blocks
	recalled  bool
	cancelled bool // by a user, or because its agent retires
	stuck     bool // its queue has come back, so its items are longer than the farm's mean
}

// leased is an attempt in a block.
type leased struct {
	*attempt.Attempt
	start   time.Time
	output  *attempt.Output // nil until there is some
	fileErr error
}

func (b *block) run(bookings chan struct{}) {
	p := b.pool
	defer b.forget()
	bookings <- struct{}{}
	err := b.book()
	<-bookings
	if err != nil {
		if !errors.Is(err, engine.ErrBusy) && !errors.Is(err, protocol.ErrNodesDown) {
			b.giveUp(err)
		}
		return
	}
	defer func() { _ = p.Ledger.Release(b.stepID, protocol.Outcome{}) }() // if that fails, the launcher's exit frees it
	link, err := p.Nodes.Open(b.name, service, &opening{
		Name: p.Console.Name(), Setting: p.Setting, Node: b.node, Filler: *p.Filler, Request: *p.Request, Plans: b.plans, Key: b.key,
		PieceSize: rpc.PieceSize(len(p.Allocation.Nodes)),
	}, nil)
	if err == nil {
		b.serve(link)
	} else if !errors.Is(err, protocol.ErrUnavailable) {
		b.giveUp(err)
	}
}

// book asks for all of a node that has been cut down to the slots, so it gets exactly those or nothing.
func (b *block) book() error {
	p := b.pool
	held, node := b.holding(), b.node.Nodes[0]
	node.CPUs, node.GPUs, node.ImpliedGPUs, node.CPULimit, node.HetGroup = held.CPUs, held.GPUs, 0, 0, 0
	wanted := p.Setting.BookingRequest(p.Request, b.key)
	wanted.Allocation, wanted.Patience, wanted.TimeLimit, wanted.Lease = b.node, new(time.Duration), 0, true
	wanted.Allocation.Nodes = []engine.Node{node}
	wanted.Requests = []engine.Request{{
		Tasks: engine.Count{Value: 1}, Whole: true, Memory: engine.MemoryRequest{PerNodeMB: held.MemoryMB},
		GPUs: engine.GPURequest{None: held.GPUs.Empty(), PerNode: engine.Count{Value: held.GPUs.Len()}},
	}}
	booking, err := p.Ledger.Book(p.starting, wanted, func(string) {})
	b.stepID = booking.StepID
	return err
}

// giveUp leaves the node alone for a while. A farm that gets no block at all goes on with ordinary steps.
func (b *block) giveUp(cause error) {
	p := b.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	b.load.retryAt = time.Now().Add(retryPause)
	if p.starting.Err() == nil {
		p.warnOnce.Do(func() { p.Console.Warning(fmt.Sprintf("cannot lease cores on %s: %v", b.name, cause)) })
	}
}

func (b *block) holding() engine.Holding {
	sum := engine.Holding{Node: b.name}
	for slot, plan := range b.plans {
		if held := &plan.Nodes[0]; !b.freed[slot] {
			sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(held.CPUs), sum.GPUs.Union(held.GPUs), sum.MemoryMB+held.MemoryMB
		}
	}
	return sum
}

func (b *block) serve(link *wire.Link) {
	stream := rpc.NewStream[request](link, b.takePiece)
	defer stream.Close()
	_ = b.pool.Ledger.Listen(b.stepID, b.hear) // only glaunchctl cancel depends on it
	for open := b.open(link, stream); open; {
		got, err := stream.Receive()
		stream.Flush()
		switch {
		case err != nil:
			b.lose(err)
			return
		case len(got.Ended) > 0:
			b.pool.OnEnded(b.collect(got.Ended))
		default:
			open = b.shrink(got.Freed) > 0
		}
	}
}

func (b *block) open(link *wire.Link, stream *rpc.Stream[request, event]) bool {
	p := b.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.starting.Err() != nil {
		return false
	}
	b.link, b.stream, b.running = link, stream, make(map[int]*leased, b.slots)
	p.reopen(b)
	p.OnRoom()
	return true
}

// hear passes a user's signal for the whole block on to its items.
func (b *block) hear(signal protocol.Signal) {
	b.pool.mutex.Lock()
	defer b.pool.mutex.Unlock()
	if b.stream != nil {
		b.cancelled, b.recalled = b.cancelled || signal.Cancels(), b.recalled || signal.Cancels()
		b.stream.Send(&request{Signal: &signal, Stop: signal.Cancels()})
	}
}

func (b *block) takePiece(got *event) {
	b.pool.mutex.Lock()
	item := b.running[got.Piece.StepID]
	b.pool.mutex.Unlock()
	b.write(item, got.Piece)
}

// write takes an item's bytes. A failure shows when the item ends.
func (b *block) write(item *leased, got *piece) {
	c := &item.Request.Components[0]
	switch {
	case got.To == outputFile:
		b.writeFile(item, c.Stdout.File, got)
	case got.To == errorFile:
		b.writeFile(item, c.Stderr.File, got)
	case len(got.Data) == 0:
	case got.To == heldStdout:
		_, _ = item.held().Stdout.Write(got.Data)
	default:
		_, _ = item.held().Stderr.Write(got.Data)
	}
}

// writeFile opens the file each time, since a wide farm could not keep them all open. No data creates it.
func (b *block) writeFile(item *leased, name streams.Pattern, got *piece) {
	if item.fileErr == nil {
		path := b.pool.Filler.Path(&b.pool.Setting, item.Request, name, item.Item, got.StepID)
		item.fileErr = streams.WriteFile(streams.Target{Path: path, Append: item.Request.Components[0].Append || item.Try > 1 || len(got.Data) > 0}, got.Data)
	}
}

func (l *leased) held() *attempt.Output {
	if l.output == nil {
		l.output = attempt.NewOutput(128)
	}
	return l.output
}

// collect turns the worker's news into the attempts' ends.
func (b *block) collect(ends []itemEnd) []attempt.Ended {
	p, now := b.pool, time.Now()
	items := make([]*leased, len(ends))
	p.mutex.Lock()
	for index, end := range ends {
		items[index], b.stuck = b.running[end.StepID], end.Returned
		delete(b.running, end.StepID)
		b.cancelled, b.recalled = b.cancelled || end.Refused, b.recalled || end.Refused
	}
	p.mutex.Unlock()
	ended := make([]attempt.Ended, len(ends))
	for index, end := range ends {
		item := items[index]
		b.write(item, &piece{To: heldStdout, Data: end.Stdout})
		b.write(item, &piece{To: heldStderr, Data: end.Stderr})
		if end.OutputLost != nil {
			item.held().Stdout.Err = end.OutputLost
		}
		if item.fileErr != nil {
			end.Status, end.Errno = max(end.Status, 1), protocol.ErrorOf(item.fileErr).Errno
			item.held().Note(p.Console, "error: "+item.Item.Label()+": "+item.fileErr.Error())
		}
		item.start = now.Add(-end.Took)
		ended[index] = b.ended(item, end)
		if !end.Returned {
			p.history.add(item.Attempt, &ended[index], &b.plans[end.Slot])
		}
	}
	return ended
}

func (b *block) ended(item *leased, end itemEnd) attempt.Ended {
	end.Nodes = []string{b.name}
	return attempt.Ended{ID: item.ID, Result: end.Result, Start: item.start, Took: end.Took, Output: item.output, Returned: end.Returned, Release: b.release}
}

func (b *block) release() {
	b.pool.mutex.Lock()
	defer b.pool.mutex.Unlock()
	b.items--
	b.load.items--
	b.pool.reopen(b)
}

// shrink returns slots to the ledger, and counts those that are left.
func (b *block) shrink(slots []int) (left int) {
	p := b.pool
	for _, slot := range slots {
		b.freed[slot] = true
	}
	p.mutex.Lock()
	b.resize(-len(slots))
	left = b.slots
	p.mutex.Unlock()
	if left > 0 {
		p.OnFault(p.Ledger.Shrink(b.stepID, b.holding()))
	} else {
		b.endAll(b.detach(), itemEnd{Returned: true}) // items that crossed the worker's message
	}
	return left
}

func (b *block) resize(slots int) {
	b.slots += slots
	b.pool.slots += slots
	b.pool.share += float64(slots) * b.pool.Cost.Slot
}

// lose has the node's items run elsewhere, once nothing of them is left on it.
func (b *block) lose(cause error) {
	items := b.detach()
	if len(items) > 0 && !wire.IsSilence(cause) { // an agent that is cut off ends its tasks itself
		_ = b.pool.Nodes.CleanUp(b.key, []string{b.name}) // the items have failed either way
	}
	var lost itemEnd
	lost.Status, lost.Ending = 1, protocol.NodeLost
	b.endAll(items, lost)
}

// detach returns the items that the worker will not report on.
func (b *block) detach() (items map[int]*leased) {
	b.pool.mutex.Lock()
	defer b.pool.mutex.Unlock()
	items, b.stream, b.running = b.running, nil, nil
	return items
}

func (b *block) endAll(items map[int]*leased, end itemEnd) {
	var ended []attempt.Ended
	for _, stepID := range slices.Sorted(maps.Keys(items)) {
		end.StepID, end.Took = stepID, time.Since(items[stepID].start)
		ended = append(ended, b.ended(items[stepID], end))
	}
	b.pool.OnEnded(ended)
}

func (b *block) forget() {
	p := b.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.blocks, b)
	b.resize(-b.slots)
	p.share -= p.Cost.Block
}
