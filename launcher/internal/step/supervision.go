package step

// This file follows a running step until its last node has ended.

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
)

// shortStep puts off what only a longer step needs, so that a short one does not pay for it.
const shortStep = 20 * time.Millisecond

const fewTasks = 8

// supervision is a running step. All that changes it runs in one goroutine, as posted events.
type supervision struct {
	*step
	description *node.Step
	routes      *routes
	mpi         *mpiLink
	handles     []node.Handle
	broken      []atomic.Bool // destinations that could not be written
	deaf        []atomic.Bool // nodes on which no task reads the input any more

	queue  sync.Mutex
	events []func()
	posted chan struct{}
	timers []*time.Timer

	exits         exits
	nodesLeft     int
	ending        bool
	graces        int           // times to save, after the job's SIGTERM, that are running
	unjudged      []node.Report // exits during them
	waiting       bool          // -W has started to count
	timedOut      bool
	killed        bool
	abandoned     bool
	lastInterrupt time.Time

	silence    silence
	diagnosing bool // a stall's stacks are being taken
	record     *runRecord
}

func newSupervision(s *step, routes *routes) *supervision {
	nodes := len(s.booking.Plan.Nodes)
	v := &supervision{
		step: s, description: s.describe(routes), routes: routes, exits: newExits(&s.booking.Plan, &s.Caller), nodesLeft: nodes,
		posted: make(chan struct{}, 1), broken: make([]atomic.Bool, len(routes.destinations)), deaf: make([]atomic.Bool, nodes),
	}
	v.mpi = newMPILink(v)
	return v
}

// prepare keeps the signals that do not end the step for its tasks.
func (v *supervision) prepare(ctx context.Context) (err error) {
	if v.OnLarge != nil && v.booking.Plan.Tasks > fewTasks {
		v.OnLarge()
	}
	ctx, stop := v.untilSignal(ctx, func(number syscall.Signal) bool {
		v.post(func() { v.onSignal(number) })
		return v.request.EndedBy(number)
	})
	v.handles, err = v.Nodes.Prepare(ctx, v.description, v.parts(), v.take)
	_ = stop() // a signal that came too late to cancel the step has been posted
	return err
}

func (v *supervision) supervise() error {
	restoreTerminal := v.routes.terminal.passKeys()
	v.startReport()
	v.sendAll(node.Order{Kind: node.Start})
	v.startInput()
	v.after(shortStep, v.settleIn)
	if limit := v.request.TimeLimit; limit > 0 {
		defer process.ContinueAfter(limit)()
	}
	v.follow()
	restoreTerminal()
	v.reportFailures()
	v.printReport()
	v.result.Status = v.exits.status()
	v.noteEnding(v.exits.ending())
	if v.abandoned {
		return v.abandon()
	}
	return nil
}

func (v *supervision) follow() {
	for v.nodesLeft > 0 && !v.abandoned {
		select {
		case number := <-v.Signals:
			v.onSignal(number)
		case <-v.posted:
			v.runEvents()
		}
	}
	for _, timer := range v.timers {
		timer.Stop()
	}
}

// post never blocks, so any goroutine may call it, this one too.
func (v *supervision) post(event func()) {
	v.queue.Lock()
	v.events = append(v.events, event)
	v.queue.Unlock()
	select {
	case v.posted <- struct{}{}:
	default:
	}
}

func (v *supervision) runEvents() {
	v.queue.Lock()
	events := v.events
	v.events = nil
	v.queue.Unlock()
	for _, event := range events {
		event()
	}
}

func (v *supervision) after(delay time.Duration, event func()) {
	v.timers = append(v.timers, time.AfterFunc(delay, func() { v.post(event) }))
}

func (v *supervision) startInput() {
	if v.routes.input == nil {
		return
	}
	var nodes []io.WriteCloser
	for part, handle := range v.handles {
		if v.readsInput(part) {
			nodes = append(nodes, nodeInput{handle, &v.deaf[part]})
		}
	}
	if len(nodes) > 0 {
		go relayInput(v.routes.input, nodes)
	}
}

func (v *supervision) settleIn() {
	if v.OnLong != nil {
		v.OnLong(v.description.MPI.Name)
		v.Supervisor.ReserveThreads(spareThreads)
	}
	deliver := func(sent ledger.Signal) { v.post(func() { v.onLedgerSignal(sent) }) }
	if err := v.Ledger.Listen(v.booking.StepID, deliver); err != nil {
		v.Console.Warning("glaunchctl cancel cannot reach this step: " + err.Error())
	}
}

// take runs in the reporter's goroutine. Output is written right there, so a slow reader slows only its source.
func (v *supervision) take(part int, report node.Report) {
	if report.Kind == node.Output {
		v.write(report.Destination, report.Data)
	} else {
		v.post(func() { v.onReport(part, report) })
	}
}

func (v *supervision) write(destination int, data []byte) {
	if v.broken[destination].Load() {
		return
	}
	_, err := v.routes.destinations[destination].Write(data)
	if err == nil || v.broken[destination].Swap(true) {
		return
	}
	if errors.Is(err, unix.EPIPE) { // as in `glaunch ./app | head`, which is no news
		v.post(func() { v.fail(128+int(unix.SIGPIPE), "") })
	} else {
		v.post(func() { v.fail(1, err.Error()) })
	}
}

func (v *supervision) onReport(part int, report node.Report) {
	v.noteForReport(part, &report)
	switch report.Kind {
	case node.Exited:
		v.onExit(part, report)
	case node.FromPMI:
		v.mpi.receive(part, report.PMI)
	case node.Failed:
		v.result.Errno = max(v.result.Errno, report.Errno)
		v.fail(report.ExitCode, report.Reason)
	case node.Warning:
		v.Console.Warning(report.Reason)
	case node.JobSignal:
		v.onJobSignal(report.Signal)
	case node.TimeIsUp:
		v.onTimeLimit()
	case node.Pulse:
		v.onPulse(part, report.Wrote)
	case node.InputClosed:
		v.deaf[part].Store(true)
	case node.Lost, node.Ended:
		v.deaf[part].Store(true)
		v.handles[part] = nil
		if v.nodesLeft--; report.Kind == node.Lost {
			v.onLost(part, report.Reason)
		}
	}
}

func (v *supervision) onJobSignal(number syscall.Signal) {
	if number == unix.SIGTERM {
		v.beginGrace()
	}
	if !slices.Contains(v.result.JobSignals, number) {
		v.result.JobSignals = append(v.result.JobSignals, number)
	}
}

func (v *supervision) send(part int, order node.Order) {
	if handle := v.handles[part]; handle != nil {
		handle.Send(order)
	}
}

func (v *supervision) sendAll(order node.Order) {
	for part := range v.handles {
		v.send(part, order)
	}
}

func (v *supervision) nodeName(part int) string { return v.booking.Plan.Nodes[part].Node }
