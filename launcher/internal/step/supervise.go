package step

// This file follows a running try until its last node has ended.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/mailbox"
	"glaunch/launcher/internal/sys/process"
)

// shortStep puts off what only a longer step needs, so that a short one does not pay for it.
const shortStep = 100 * time.Millisecond

const fewTasks = 8

// Try is one run of a step's tasks, with a booking and a step id of its own. All that changes it runs in one goroutine.
type Try struct {
	*Step
	Number      int // from 1
	Key         process.StepKey
	Booking     protocol.Booking
	Description *protocol.Step // as the nodes were told
	Result      Result
	// Stopped tells that a signal from outside has asked for an end: to the launcher, from a user or from the job.
	Stopped   bool
	Signalled time.Time // when the tasks were last sent any signal from outside

	Stuck []string // the nodes whose tasks have outlived SIGKILL

	// These are for plugins to set.
	Exports  []string // NAME=value for every task, in AfterBooking
	Movable  bool     // nodes that are down before the start lead to another booking, and not to an error
	MayRetry bool     // an ending of glaunch's own waits until a silent node is given up, but not for tasks that will not die

	allocation engine.Allocation
	foreign    []engine.Holding // see makeWay
	pauses     int
	wiring     wiring
	early      []protocol.Signal // came before the tasks
	settled    bool              // settleIn has been called
	again      bool
	lingers    <-chan struct{} // of events, while AfterTry may wait and the step can still be cancelled

	handles []protocol.Handle
	broken  []atomic.Bool // destinations that could not be written
	deaf    []atomic.Bool // nodes on which no task reads the input any more

	relaying atomic.Int32

	events *mailbox.Mailbox
	timers []*time.Timer

	exits         exits
	nodesLeft     int
	holds         int
	ending        bool
	graces        int                 // times to save, after the job's SIGTERM, that are running
	unjudged      []protocol.TaskExit // exits during them
	waiting       bool                // -W has started to count
	killed        bool
	abandoned     bool
	leastStatus   int // in place of 0
	lastInterrupt time.Time
}

func (t *Try) prepare(ctx context.Context) (err error) {
	plan := &t.Booking.Plan
	if t.OnLarge != nil && plan.Tasks > fewTasks {
		t.OnLarge()
	}
	t.Description, t.exits, t.nodesLeft = t.describe(), newExits(plan, &t.Caller), len(plan.Nodes)
	t.broken, t.deaf = make([]atomic.Bool, len(t.wiring.destinations)), make([]atomic.Bool, len(plan.Nodes))
	ctx, stop := t.untilSignal(ctx, protocol.Signal.Ends)
	if t.Delegate != nil {
		t.handles, err = t.prepareDelegate(ctx)
	} else {
		t.handles, err = t.Nodes.Prepare(ctx, t.Description, t.parts(), t.take)
	}
	_ = stop() // Prepare has decided whether the signal came in time
	return err
}

func (t *Try) supervise() error {
	restoreTerminal := t.wiring.terminal.passKeys()
	t.Result.Started = true
	for _, hooks := range t.hooks {
		if hooks.OnStart != nil {
			hooks.OnStart(t)
		}
	}
	t.sendAll(protocol.Request{Kind: protocol.Start})
	t.startInput()
	t.After(cmp.Or(t.SettleAfter, shortStep), t.settleIn)
	for _, signal := range t.early {
		t.onSignal(signal)
	}
	t.follow()
	restoreTerminal()
	t.reportFailures()
	t.Result.Status = cmp.Or(t.exits.status(), t.leastStatus)
	t.noteEnding(t.exits.ending())
	if t.abandoned {
		return t.abandon()
	}
	return nil
}

func (t *Try) follow() {
	for t.nodesLeft+t.holds > 0 && !t.abandoned {
		select {
		case signal := <-t.Signals:
			t.onSignal(signal)
		case <-t.events.Ready:
			t.events.Run()
		}
	}
	for _, timer := range t.timers {
		timer.Stop()
	}
}

// Post has a function run in the try's goroutine, unless the try ends first. It never blocks, so any goroutine may call it.
func (t *Try) Post(event func()) { t.events.Post(event) }

// After is Post after a delay, for the try's own goroutine.
func (t *Try) After(delay time.Duration, event func()) {
	t.timers = append(t.timers, time.AfterFunc(delay, func() { t.Post(event) }))
}

func (t *Try) startInput() {
	if t.wiring.input == nil {
		return
	}
	var nodes []io.WriteCloser
	for part, handle := range t.handles {
		if t.readsInput(part) {
			nodes = append(nodes, nodeInput{handle, &t.deaf[part]})
		}
	}
	if len(nodes) > 0 {
		go relayInput(t.wiring.input, nodes)
	}
}

func (t *Try) settleIn() {
	t.settled = true
	if t.OnLong != nil {
		t.OnLong(t.Key)
		t.Supervisor.ReserveThreads(spareThreads)
	}
	if t.Ledger == nil { // a user's signal then comes through the node
		return
	}
	deliver := func(signal protocol.Signal) { t.Post(func() { t.onSignal(signal) }) }
	if err := t.Ledger.Listen(t.Booking.StepID, deliver); err != nil {
		t.Console.Warning("glaunchctl cancel cannot reach this step: " + err.Error())
	}
}

// take runs in the node's goroutine. Output is written right there, so a slow reader slows only its source.
func (t *Try) take(part int, event protocol.Event) {
	if event.Kind == protocol.Output {
		t.write(event.Destination, event.Data)
	} else {
		t.Post(func() { t.onEvent(part, event) })
	}
}

func (t *Try) write(destination int, data []byte) {
	if t.broken[destination].Load() {
		return
	}
	_, err := t.wiring.destinations[destination].Write(data)
	if err == nil || t.broken[destination].Swap(true) {
		return
	}
	if errors.Is(err, unix.EPIPE) { // as in `glaunch ./app | head`, which is no news
		t.Post(func() { t.Fail(128+int(unix.SIGPIPE), "") })
	} else {
		t.Post(func() {
			t.Result.Errno = max(t.Result.Errno, protocol.ErrorOf(err).Errno)
			t.Fail(1, err.Error())
		})
	}
}

// HasLostOutput tells whether some could not be written.
func (t *Try) HasLostOutput() bool {
	for index := range t.broken {
		if t.broken[index].Load() {
			return true
		}
	}
	return false
}

func (t *Try) onEvent(part int, event protocol.Event) {
	switch event.Kind {
	case protocol.Exited:
		t.onExit(part, event.Exit)
	case protocol.FromPlugin:
		at := slices.IndexFunc(t.hooks, func(hooks *Hooks) bool { return hooks.plugin == event.Message.Plugin })
		t.hooks[at].OnMessage(t, part, event.Message)
	case protocol.Failed:
		t.noteFault(part, event)
		t.Result.Errno = max(t.Result.Errno, event.Error.Errno)
		t.Fail(event.Status, event.Error.Text)
	case protocol.Warning:
		t.Console.Warning(event.Error.Text)
	case protocol.GotSignal:
		t.onSignal(event.Signal)
	case protocol.InputClosed:
		t.deaf[part].Store(true)
	case protocol.Ended:
		t.forgetNode(part)
	case protocol.Lost:
		t.forgetNode(part)
		t.noteFault(part, event)
		t.onLost(part, event.Error.Text)
	}
}

func (t *Try) noteFault(part int, event protocol.Event) {
	for _, hooks := range t.hooks {
		if hooks.OnNodeFault != nil {
			hooks.OnNodeFault(t, part, event)
		}
	}
}

func (t *Try) forgetNode(part int) {
	t.deaf[part].Store(true)
	t.handles[part] = nil
	t.nodesLeft--
}

func (t *Try) send(part int, request protocol.Request) {
	if handle := t.handles[part]; handle != nil {
		handle.Send(request)
	}
}

func (t *Try) sendAll(request protocol.Request) {
	for part := range t.handles {
		t.send(part, request)
	}
}

// NodeName names one of the try's nodes.
func (t *Try) NodeName(part int) string { return t.Booking.Plan.Nodes[part].Node }
