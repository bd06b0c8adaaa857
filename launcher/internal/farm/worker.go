// Running a farm's items in a leased block, on the block's node.

package farm

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

const (
	gatherDelay = 10 * time.Millisecond // for more ends to share a message, while there is work in the queue
	// longestQueued is how long an item waits here for a slot. After that another node may well have one.
	longestQueued = 200 * time.Millisecond
)

type worker struct {
	terms
	link    *wire.Link
	launch  Launch
	credit  chan struct{}
	gone    context.Context // ends with the link
	workers workers
	busy    sync.WaitGroup
	slots   sync.Map   // of the running items, by their step ids
	sending sync.Mutex // keeps an item's held output in one run of pieces

	mutex    sync.Mutex
	queue    []assignment
	stale    *time.Timer // runs while the queue stands still
	idle     []int
	signals  []chan syscall.Signal // by slot; nil for an idle one
	gathered []ending
	stopped  bool
}

// Serve works for a farm until the link ends, and then ends the items that still run. runnerOn has the way to the block's node.
func Serve(link *wire.Link, runnerOn func(home engine.Allocation) step.Runner) {
	serve(link, func(given *terms) (Launch, func()) {
		runner := runnerOn(given.Home)
		runner.Setting = given.Setting
		console := text.NewConsole(given.Name, io.Discard)
		console.Quiet = given.Request.Quiet
		return LaunchWith(runner, console), func() { _ = runner.Nodes.Sweep(given.Key, nil) } // the ledger sweeps too
	})
}

func serve(link *wire.Link, begin func(*terms) (launch Launch, endAll func())) {
	defer link.Close()
	w := &worker{link: link, credit: make(chan struct{}, pieceWindow), workers: make(workers)}
	if link.Receive(&w.terms) != nil {
		return
	}
	var hangUp context.CancelFunc
	w.gone, hangUp = context.WithCancel(context.Background())
	launch, endAll := begin(&w.terms)
	w.launch, w.signals = launch, make([]chan syscall.Signal, len(w.Plans))
	w.stale = time.AfterFunc(longestQueued, w.handBackStale)
	for slot := range slices.Backward(w.Plans) {
		w.Plans[slot].Nodes[0].Node = w.Home.Nodes[0].Name // alike nodes are sent the same plans
		w.idle = append(w.idle, slot)
	}
	for {
		var given orders
		if link.Receive(&given) != nil {
			break
		}
		w.obey(given)
	}
	hangUp()
	if w.obey(orders{Stop: true}); w.isBusy() {
		endAll()
	}
	w.busy.Wait()
	close(w.workers)
}

func (w *worker) isBusy() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.ContainsFunc(w.signals, func(signals chan syscall.Signal) bool { return signals != nil })
}

func (w *worker) obey(given orders) {
	if given.Ack {
		<-w.credit
		return
	}
	if sent := given.ToItem; sent != nil {
		if slot, running := w.slots.Load(sent.Item); running {
			slot.(*Slot).signal(*sent)
		}
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.queue) == 0 {
		w.stale.Reset(longestQueued)
	}
	w.queue, w.stopped = append(w.queue, given.Items...), w.stopped || given.Stop
	if w.stopped || given.Yield {
		w.handBack()
	}
	if given.Yield && len(w.idle) > 0 {
		w.link.Send(&reports{Freed: w.idle})
		w.idle = nil
	}
	for _, signals := range w.signals {
		if given.Signal != 0 {
			offer(signals, given.Signal)
		}
	}
	for len(w.idle) > 0 && len(w.queue) > 0 {
		slot := w.idle[len(w.idle)-1]
		w.idle = w.idle[:len(w.idle)-1]
		first, signals := w.assign(slot)
		w.busy.Add(1)
		w.workers.run(func() { w.work(slot, first, signals) })
	}
}

// assign gives each item a channel of its own, so that none gets a signal that was meant for the last.
func (w *worker) assign(slot int) (next assignment, signals chan syscall.Signal) {
	next, w.queue = w.queue[0], w.queue[1:]
	w.signals[slot] = make(chan syscall.Signal, 4)
	return next, w.signals[slot]
}

func (w *worker) handBackStale() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.handBack()
}

func (w *worker) handBack() {
	for _, item := range w.queue {
		w.gathered = append(w.gathered, ending{Outcome: Outcome{Result: step.Result{StepID: item.StepID}}})
	}
	w.queue = nil
	w.flush()
}

func (w *worker) flush() {
	if len(w.gathered) > 0 {
		w.link.Send(&reports{Ended: w.gathered})
		w.gathered = w.gathered[:0]
	}
}

// work keeps one slot busy for as long as there are items.
func (w *worker) work(slot int, item assignment, signals chan syscall.Signal) {
	defer w.busy.Done()
	held := newOutput(len(w.Plans))
	for signals != nil {
		item, signals = w.finish(w.run(slot, item, signals, held))
	}
}

func (w *worker) run(slot int, item assignment, signals chan syscall.Signal, held *output) ending {
	defer held.reset()
	launched := Step{
		Item: item.Item, Request: w.Filler.fill(*cmp.Or(item.Request, &w.Request), item.Item, item.Try), Signals: signals,
		Stdout: &held.stdout, Stderr: &held.stderr, Messages: &held.stderr,
		Slot: &Slot{StepID: item.StepID, Plan: w.Plans[slot], Key: w.Key.Member(slot)},
	}
	w.slots.Store(item.StepID, launched.Slot)
	defer w.slots.Delete(item.StepID)
	toOutput, toError := relayFiles(&launched.Request)
	if toOutput {
		launched.Stdout = w.open(item.StepID, outputFile)
	}
	if toError {
		launched.Stderr = w.open(item.StepID, errorFile)
	}
	start := time.Now()
	outcome, err := w.launch(w.gone, launched)
	end := ending{Outcome: outcome, Took: time.Since(start), Slot: slot, Refused: outcome.Reason == Unstarted}
	end.StepID, end.Nodes = item.StepID, nil // the farm knows the node
	if err != nil {
		end.Lost = err.Error()
	}
	if held.isWithin(inlineSize) {
		end.Stdout, end.Stderr = bytes.Clone(held.stdout.Head()), bytes.Clone(held.stderr.Head())
		return end
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	if err := cmp.Or(held.stdout.CopyTo(pieces{w, item.StepID, heldStdout}), held.stderr.CopyTo(pieces{w, item.StepID, heldStderr})); err != nil {
		end.Lost = err.Error()
	}
	return end
}

// finish reports an item's end, and returns the slot's next item. Without one, the signals are nil.
func (w *worker) finish(end ending) (next assignment, signals chan syscall.Signal) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.gathered = append(w.gathered, end)
	switch {
	case len(end.JobSignals) > 0 || end.Reason == Starved || end.Refused || end.Status != 0 && w.Request.Farm.Halt.Count > 0: // the farm decides whether to go on
		w.handBack()
	case len(w.queue) <= len(w.Plans):
		w.flush()
	case len(w.gathered) == 1:
		w.stale.Reset(longestQueued)
		time.AfterFunc(gatherDelay, w.flushLate)
	}
	if len(w.queue) > 0 {
		return w.assign(end.Slot)
	}
	w.signals[end.Slot], w.idle = nil, append(w.idle, end.Slot)
	return assignment{}, nil
}

func (w *worker) flushLate() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.flush()
}

// open has the farm create an item's file now, as an ordinary step would.
func (w *worker) open(stepID int, to stream) io.Writer {
	file := pieces{w, stepID, to}
	_ = file.send(nil) // if the farm is gone, the item is being killed
	return file
}

// pieces is a stream's way to the farm.
type pieces struct {
	*worker
	stepID int
	stream stream
}

func (p pieces) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, pieceSize) {
		if err := p.send(chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (p pieces) send(data []byte) error {
	select {
	case p.credit <- struct{}{}:
		p.link.Send(&reports{Piece: &piece{p.stepID, p.stream, data}})
		return nil
	case <-p.gone.Done():
		return io.ErrClosedPipe
	}
}
