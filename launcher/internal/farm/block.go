// One leased block, from its booking to its release.

package farm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// block has a goroutine of its own, which reads the worker's reports and writes the items' output.
type block struct {
	farm   *farm
	home   engine.Allocation // its node alone
	node   *node
	plans  []engine.Plan // by slot
	freed  []bool
	key    process.StepKey
	stepID int

	// The rest is under the farm's lock.
	link      *wire.Link // nil until the worker can take items, and again when it has gone
	share     float64
	slots     int
	items     int              // assigned and not settled
	attempts  map[int]*attempt // those that the worker has not reported on, by step id
	listed    bool             // among the open blocks
	recalled  bool
	cancelled bool // by glaunchctl, or because its agent retires
	stuck     bool // its queue has come back, so its items are longer than the farm's mean
	closed    bool
}

func (b *block) run(bookings chan struct{}) {
	f := b.farm
	defer b.forget()
	bookings <- struct{}{}
	err := b.book()
	<-bookings
	if err != nil {
		if !errors.Is(err, engine.ErrBusy) && !errors.Is(err, ledger.ErrNodesDown) && f.starting.Err() == nil {
			b.giveUp(err)
		}
		return
	}
	defer func() { _ = f.Leasing.Ledger.Release(b.stepID, ledger.Outcome{}) }() // if that fails, the launcher's exit frees it
	link, err := f.Leasing.Dial(b.node.name)
	if err == nil {
		err = b.serve(link)
	}
	if err != nil {
		b.lose(err)
	}
}

// book asks for all of a node that has been cut down to the slots, so it gets exactly those or nothing.
func (b *block) book() error {
	f := b.farm
	b.key, b.freed = process.NewLeaseKey(), make([]bool, len(b.plans))
	held, cut := b.holding(), b.home
	node := cut.Nodes[0]
	node.CPUs, node.GPUs, node.ImpliedGPUs, node.CPULimit, node.HetGroup = held.CPUs, held.GPUs, 0, 0, 0
	cut.Nodes = []engine.Node{node}
	request := engine.Request{
		Tasks: engine.Count{Value: 1}, Whole: true, Memory: engine.MemoryRequest{PerNodeMB: held.MemoryMB},
		GPUs: engine.GPURequest{None: held.GPUs.Empty(), PerNode: engine.Count{Value: held.GPUs.Len()}},
	}
	booking, err := f.Leasing.Ledger.Book(f.starting, ledger.BookingRequest{
		Allocation: cut, Requests: []engine.Request{request}, Name: f.Invocation.Step.Name, Command: f.Invocation.Components[0].Command,
		Key: b.key, ParentKey: f.Setting.Caller.Step.Holder(), Patience: new(time.Duration), Lease: true,
	}, func(string) {})
	b.stepID = booking.StepID
	return err
}

// giveUp leaves the node alone for a while. A farm that gets no block at all goes on with ordinary steps.
func (b *block) giveUp(cause error) {
	f := b.farm
	f.mutex.Lock()
	defer f.mutex.Unlock()
	b.node.unreachable = time.Now()
	f.leaseWarning.Do(func() { f.Console.Warning(fmt.Sprintf("cannot lease cores on %s: %v", b.node.name, cause)) })
}

func (b *block) holding() engine.Holding {
	sum := engine.Holding{Node: b.node.name}
	for slot, plan := range b.plans {
		if held := &plan.Nodes[0]; !b.freed[slot] {
			sum.CPUs, sum.GPUs, sum.MemoryMB = sum.CPUs.Union(held.CPUs), sum.GPUs.Union(held.GPUs), sum.MemoryMB+held.MemoryMB
		}
	}
	return sum
}

// serve returns an error only if the worker was lost.
func (b *block) serve(link *wire.Link) error {
	f := b.farm
	defer link.Close()
	link.Send(&terms{Name: f.Console.Name(), Setting: f.Setting, Home: b.home, Filler: *f.filler, Request: f.leases.variant.request, Plans: b.plans, Key: b.key})
	_ = f.Leasing.Ledger.Listen(b.stepID, b.hear) // only glaunchctl cancel depends on it
	if !b.open(link) {
		return nil
	}
	for {
		var got reports
		if err := link.Receive(&got); err != nil {
			if locked(f, func() bool { return b.closed }) {
				return nil
			}
			return err
		}
		switch {
		case got.Piece != nil:
			locked(f, func() *attempt { return b.attempts[got.Piece.StepID] }).write(got.Piece.Stream, got.Piece.Data)
			link.Send(&orders{Ack: true})
		case len(got.Ended) > 0:
			f.conclude(b.collect(got.Ended)...)
		case b.shrink(got.Freed) == 0:
			return nil
		}
	}
}

func (b *block) open(link *wire.Link) bool {
	f := b.farm
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if b.closed || f.stopped() {
		return false
	}
	b.link, b.attempts = link, make(map[int]*attempt, b.slots)
	f.leases.reopen(b)
	f.dispatch()
	return true
}

// close is for a block without items.
func (b *block) close() {
	if b.closed = true; b.link != nil {
		b.link.Close()
	}
}

// hear passes glaunchctl's signal on to one of the block's items, or to all.
func (b *block) hear(sent ledger.Signal) {
	f := b.farm
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if b.link == nil {
		return
	}
	if sent.ForItem {
		b.link.Send(&orders{ToItem: &sent})
		return
	}
	ends := sent.Number == unix.SIGTERM && !sent.Plain || sent.Number == unix.SIGKILL
	if sent.Number == unix.SIGKILL {
		sent.Number = unix.SIGQUIT // which is how a launcher is told to kill its step
	}
	b.cancelled, b.recalled = b.cancelled || ends, b.recalled || ends
	b.link.Send(&orders{Signal: sent.Number, Stop: ends})
}

// collect matches the worker's endings with their attempts.
func (b *block) collect(endings []ending) []*attempt {
	f, now := b.farm, time.Now()
	ended := make([]*attempt, len(endings))
	f.mutex.Lock()
	for index, end := range endings {
		ended[index], b.stuck = b.attempts[end.StepID], end.Reason == Unstarted
		delete(b.attempts, end.StepID)
		b.cancelled, b.recalled = b.cancelled || end.Refused, b.recalled || end.Refused
	}
	f.mutex.Unlock()
	for index, end := range endings {
		a := ended[index]
		a.Outcome, a.start, a.took = end.Outcome, now.Add(-end.Took), end.Took
		a.Nodes = []string{b.node.name}
		a.write(heldStdout, end.Stdout)
		a.write(heldStderr, end.Stderr)
		if end.Lost != "" {
			a.held().stdout.Err = errors.New(end.Lost)
		}
		if a.fileErr != nil {
			a.Status = max(a.Status, 1)
			a.held().note(f.Console, "error: "+a.Label()+": "+a.fileErr.Error())
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for index, a := range ended {
		if a.Reason != Unstarted {
			f.leases.records = append(f.leases.records, b.record(a, &b.plans[endings[index].Slot]))
		}
	}
	return ended
}

func (b *block) record(a *attempt, plan *engine.Plan) history.Record {
	f, held := b.farm, &plan.Nodes[0]
	record := f.jobRecord
	record.Step, record.Name, record.Command = a.StepID, f.filler.name(a.request, a.Item), f.filler.command(a.request, a.Item)
	record.Nodes, record.Tasks, record.CPUs, record.GPUs, record.MemoryMB = b.node.name, plan.Tasks, held.CPUs.Len(), held.GPUs.Len(), held.MemoryMB
	record.Started, record.RunSeconds, record.TimeLimitSeconds = a.start, a.took.Seconds(), a.request.TimeLimit.Seconds()
	record.Status, record.Ending = a.Status, a.Ending
	record.SetUsage(a.Usage)
	return record
}

// shrink returns slots to the ledger, and counts those that are left.
func (b *block) shrink(slots []int) (left int) {
	f := b.farm
	for _, slot := range slots {
		b.freed[slot] = true
	}
	f.mutex.Lock()
	if f.Local {
		share := b.share * float64(len(slots)) / float64(b.slots)
		b.share, f.used = b.share-share, f.used-share
	}
	b.slots, f.leases.slots = b.slots-len(slots), f.leases.slots-len(slots)
	left = b.slots
	f.mutex.Unlock()
	if left > 0 {
		f.fail(f.Leasing.Lessor.Shrink(b.stepID, b.holding()))
	} else {
		b.abandon(Outcome{}) // items that crossed the worker's message
	}
	return left
}

// lose has the node's items run elsewhere, once nothing of them is left on it.
func (b *block) lose(cause error) {
	f := b.farm
	f.mutex.Lock()
	b.link, b.node.unreachable = nil, time.Now()
	if !f.stopped() && !b.closed {
		f.sayLost(b.node)
	}
	hadItems := len(b.attempts) > 0
	f.mutex.Unlock()
	if hadItems && !wire.IsSilence(cause) { // an agent that is cut off ends its tasks itself
		_ = f.Leasing.Sweep(b.key, []string{b.node.name}) // the items have failed either way
		f.mutex.Lock()
		b.node.unreachable = time.Time{} // the agent has a successor, or else the ledger knows
		f.mutex.Unlock()
	}
	b.abandon(failedFor(NodeLost))
}

// abandon ends the attempts that the worker will not report on.
func (b *block) abandon(outcome Outcome) {
	var ended []*attempt
	b.farm.mutex.Lock()
	for stepID, a := range b.attempts {
		a.Outcome, a.took = outcome, time.Since(a.start)
		a.StepID, a.Nodes, ended = stepID, []string{b.node.name}, append(ended, a)
	}
	b.link, b.attempts = nil, nil
	b.farm.mutex.Unlock()
	slices.SortFunc(ended, func(x, y *attempt) int { return cmp.Compare(x.Number, y.Number) })
	b.farm.conclude(ended...)
}

func (b *block) forget() {
	f := b.farm
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.leases.blocks, b)
	b.link, f.leases.slots, f.used = nil, f.leases.slots-b.slots, f.used-b.share
}

// held returns the attempt's output, which a leased one has only once there is some.
func (a *attempt) held() *output {
	if a.output == nil {
		a.output = newOutput(wideFarm / 8)
	}
	return a.output
}

// write takes a leased item's bytes. A failure shows when the item ends.
func (a *attempt) write(to stream, data []byte) {
	switch {
	case to >= outputFile:
		if a.fileErr == nil {
			a.fileErr = a.block.farm.writeFile(a, to, data)
		}
	case len(data) == 0:
	case to == heldStdout:
		_, _ = a.held().stdout.Write(data)
	default:
		_, _ = a.held().stderr.Write(data)
	}
}
