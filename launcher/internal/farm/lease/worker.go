package lease

// This file runs a block's items, on the block's node.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/itemjob"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

const (
	gatherDelay = 10 * time.Millisecond // for more ends to share a message, while there is work in the queue
	// longestQueued is how long an item waits here for a slot. After that another node may well have one.
	longestQueued = 200 * time.Millisecond
)

type worker struct {
	opening
	stream     *rpc.Stream[event, request]
	runner     attempt.Runner
	console    *text.Console
	linked     context.Context // ends with the link
	goroutines attempt.Goroutines
	busy       sync.WaitGroup
	sending    sync.Mutex // keeps an item's held output in one run of pieces

	mutex    sync.Mutex
	queue    []assignment
	stale    *time.Timer // runs while the queue stands still
	idle     []int
	signals  []chan protocol.Signal // by slot; nil for an idle one
	gathered []itemEnd
	stopped  bool
}

// Node is the service by which a pool gets a worker. The items' steps have the launcher halves of the plugins right there.
func Node(plugins func() []step.Plugin) node.Plugin {
	return node.Plugin{Name: service, Serve: func(link *wire.Link, own node.Local) {
		Serve(link, func(setting step.Setting, job engine.Allocation) attempt.Runner {
			own.Job = job
			return &step.Runner{Setting: setting, Nodes: own, Supervisor: own.Runner.Supervisor, Plugins: plugins()}
		}, func(key process.StepKey) { _ = own.CleanUp(key, nil) }) // the ledger cleans up too
	}}
}

// Serve works for a pool until the link ends, and then ends the items that still run.
func Serve(link *wire.Link, newRunner func(step.Setting, engine.Allocation) attempt.Runner, cleanUp func(process.StepKey)) {
	w := &worker{stream: rpc.NewStream[event, request](link, nil), goroutines: make(attempt.Goroutines)}
	if link.Receive(&w.opening) != nil {
		return
	}
	rpc.Reply(link, nil)
	w.runner, w.signals = newRunner(w.Setting, w.Node), make([]chan protocol.Signal, len(w.Plans))
	w.console = text.NewConsole(w.Name, io.Discard)
	w.console.Quiet = w.Request.Quiet
	w.stale = time.AfterFunc(longestQueued, w.handBackStale)
	for slot := range slices.Backward(w.Plans) {
		w.Plans[slot].Nodes[0].Node = w.Node.Nodes[0].Name // alike nodes are sent the same plans
		w.idle = append(w.idle, slot)
	}
	w.obeyAll()
	if w.isBusy() {
		cleanUp(w.Key)
	}
	w.busy.Wait()
	close(w.goroutines)
}

func (w *worker) obeyAll() {
	var hangUp context.CancelFunc
	w.linked, hangUp = context.WithCancel(context.Background())
	defer hangUp()
	for {
		given, err := w.stream.Receive()
		if err != nil {
			break
		}
		w.obey(given)
	}
	w.stream.Close()
	w.obey(&request{Stop: true})
}

func (w *worker) isBusy() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.ContainsFunc(w.signals, func(signals chan protocol.Signal) bool { return signals != nil })
}

func (w *worker) obey(given *request) {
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
		w.stream.Send(&event{Freed: w.idle})
		w.idle = nil
	}
	for slot := 0; given.Signal != nil && slot < len(w.signals); slot++ {
		given.Signal.Offer(w.signals[slot])
	}
	for len(w.idle) > 0 && len(w.queue) > 0 {
		slot := w.idle[len(w.idle)-1]
		w.idle = w.idle[:len(w.idle)-1]
		first, signals := w.assign(slot)
		w.busy.Add(1)
		w.goroutines.Go(func() { w.work(slot, first, signals) })
	}
}

// assign gives each item a channel of its own, so that none gets a signal that was meant for the last.
func (w *worker) assign(slot int) (next assignment, signals chan protocol.Signal) {
	next, w.queue = w.queue[0], w.queue[1:]
	w.signals[slot] = make(chan protocol.Signal, 16)
	return next, w.signals[slot]
}

func (w *worker) handBackStale() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.handBack()
}

func (w *worker) handBack() {
	for _, item := range w.queue {
		w.gathered = append(w.gathered, itemEnd{Result: step.Result{StepID: item.StepID}, Returned: true})
	}
	w.queue = nil
	w.flush()
}

func (w *worker) flush() {
	if len(w.gathered) > 0 {
		w.stream.Send(&event{Ended: w.gathered})
		w.gathered = w.gathered[:0]
	}
}

// work keeps one slot busy for as long as there are items.
func (w *worker) work(slot int, item assignment, signals chan protocol.Signal) {
	defer w.busy.Done()
	held := attempt.NewOutput(len(w.Plans))
	for signals != nil {
		item, signals = w.finish(w.run(slot, item, signals, held))
	}
}

func (w *worker) run(slot int, item assignment, signals chan protocol.Signal, held *attempt.Output) itemEnd {
	defer held.Reset()
	item.Request = cmp.Or(item.Request, &w.Request)
	ended := item.Run(w.linked, w.console, held, func(ties step.Streams) (step.Result, error) {
		request := w.Filler.Request(&item.Attempt)
		if err := itemjob.Prepare(request, &w.Plans[slot], w.Setting.JobID, w.Node); err != nil {
			return step.Result{}, err
		}
		c := &request.Components[0]
		ties.Signals, ties.Output, ties.Error = signals, w.relay(&c.Stdout, item.StepID, outputFile, ties.Output), w.relay(&c.Stderr, item.StepID, errorFile, ties.Error)
		result, err := w.runner.RunBooked(w.linked, request, protocol.Booking{StepID: item.StepID, Plan: w.Plans[slot]}, w.Key.Member(slot), ties)
		if errors.Is(err, protocol.ErrUnavailable) || errors.Is(err, protocol.ErrRetired) {
			err = attempt.ErrCalledOff
		}
		return result, err
	})
	end := itemEnd{Result: ended.Result, Took: ended.Took, Slot: slot, Returned: ended.Returned, Refused: ended.Returned}
	end.StepID, end.Nodes = item.StepID, nil // the pool knows the node
	if held.IsWithin(inlineSize) {
		end.Stdout, end.Stderr = bytes.Clone(held.Stdout.Head()), bytes.Clone(held.Stderr.Head())
		return end
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	end.OutputLost = protocol.ErrorOf(cmp.Or(held.Stdout.CopyTo(pieces{w, item.StepID, heldStdout}), held.Stderr.CopyTo(pieces{w, item.StepID, heldStderr})))
	return end
}

// finish reports an item's end, and returns the slot's next item. Without one, the signals are nil.
func (w *worker) finish(end itemEnd) (next assignment, signals chan protocol.Signal) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.gathered = append(w.gathered, end)
	switch {
	case len(end.JobSignals) > 0 || attempt.IsStarved(&end.Result) || end.Refused || end.Status != 0 && w.Request.Farm.Halt.Count > 0: // the farm decides whether to go on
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

// relay takes a file of the launcher's out of a route, and returns the way to it. The pool creates it now, as an ordinary step would.
func (w *worker) relay(route *streams.Route, stepID int, to destination, otherwise io.Writer) io.Writer {
	if route.Rank != streams.EveryRank || !isLaunchersFile(*route) {
		return otherwise
	}
	route.File = nil
	file := pieces{w, stepID, to}
	_ = file.send(nil) // if the pool is gone, the item is being killed
	return file
}

// pieces is a stream's way to the pool.
type pieces struct {
	*worker
	stepID int
	to     destination
}

func (p pieces) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		var first []byte
		first, rest = rpc.FirstPiece(rest, p.PieceSize)
		if err := p.send(first); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (p pieces) send(data []byte) error {
	return p.stream.SendPiece(&event{Piece: &piece{p.stepID, p.to, data}})
}
