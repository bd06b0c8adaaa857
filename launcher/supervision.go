package launcher

// This file follows a running step until its last node has ended.

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger"
	share "glaunch/launcher/internal/node"
	"glaunch/pmi"
)

// What only a longer step needs is put off, so that a short one does not pay for it.
const (
	shortStep = 20 * time.Millisecond
	longStep  = time.Second
)

const fewTasks = 8

// supervision is a running step. All that changes it runs in one goroutine, as posted events.
type supervision struct {
	*step
	specs    []share.Spec
	routes   *routes
	exchange *pmi.Exchange
	handles  []share.Handle
	broken   []atomic.Bool // destinations that could not be written
	deaf     []atomic.Bool // nodes on which no task reads the input any more

	queue  sync.Mutex
	events []func()
	posted chan struct{}
	timers []*time.Timer

	exits         exits
	nodesLeft     int
	ending        bool
	waiting       bool // -W has started to count
	abandoned     bool
	lastInterrupt time.Time
	outcome       ledger.Outcome
}

func (s *step) supervise(specs []share.Spec, routes *routes) (ledger.Outcome, error) {
	v := &supervision{
		step: s, specs: specs, routes: routes, exits: newExits(&s.booking.Plan), nodesLeft: len(specs),
		handles: make([]share.Handle, len(specs)), posted: make(chan struct{}, 1),
		broken: make([]atomic.Bool, len(routes.destinations)), deaf: make([]atomic.Bool, len(specs)),
	}
	v.exchange = pmi.NewExchange(specs[0].PMI, v.sendPMI, func(exitCode int, reason string) {
		v.post(func() { v.fail(exitCode, reason) })
	})
	restoreTerminal := routes.terminal.passKeys()
	v.startShares()
	v.startInput()
	v.startTimers()
	v.follow()
	restoreTerminal()
	v.reportFailures()
	v.outcome.Status = v.exits.status()
	if v.abandoned {
		err := v.abandon()
		return v.outcome, err
	}
	return v.outcome, nil
}

func (v *supervision) follow() {
	for v.nodesLeft > 0 && !v.abandoned {
		select {
		case number := <-v.received:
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

// startShares reaches the other nodes side by side, since each takes a round trip.
func (v *supervision) startShares() {
	if len(v.specs) > 1 || len(v.specs[0].Tasks) > fewTasks {
		widenRuntime()
	}
	var starting sync.WaitGroup
	for node := range v.specs {
		if v.launcher.job.IsLocal(v.specs[node].Node) {
			v.startShare(node)
		} else {
			starting.Go(func() { v.startShare(node) })
		}
	}
	starting.Wait()
}

func (v *supervision) startShare(node int) {
	handle, err := v.launcher.job.Start(v.specs[node].Node, v.specs[node], func(report share.Report) { v.take(node, report) })
	if err != nil {
		v.take(node, share.Report{Kind: share.Failed, ExitCode: 1, Reason: err.Error()})
		v.take(node, share.Report{Kind: share.Ended})
		return
	}
	v.handles[node] = handle
}

func (v *supervision) startInput() {
	var nodes []io.WriteCloser
	for node, handle := range v.handles {
		if handle != nil && readsInput(&v.specs[node]) {
			nodes = append(nodes, nodeInput{handle, &v.deaf[node]})
		}
	}
	if len(nodes) > 0 {
		go relayInput(v.routes.input, nodes)
	}
}

func (v *supervision) startTimers() {
	v.after(shortStep, func() {
		widenRuntime()
		v.launcher.guard(v.specs[0].PMI.Name)
		v.listen()
		v.after(longStep, v.launcher.job.StepIsLong)
	})
	if limit := v.invocation.Step.TimeLimit; limit > 0 {
		v.after(limit, v.onTimeLimit)
	}
}

func (v *supervision) listen() {
	deliver := func(sent ledger.Signal) { v.post(func() { v.onLedgerSignal(sent) }) }
	if err := v.launcher.job.Ledger.Listen(v.booking.StepID, deliver); err != nil {
		v.console.warning("glaunchctl cancel and the job's signals cannot reach this step: " + err.Error())
	}
}

// take runs in the reporter's goroutine. Output is written right there, so a slow reader slows only its source.
func (v *supervision) take(node int, report share.Report) {
	if report.Kind == share.Output {
		v.write(report.Destination, report.Data)
	} else {
		v.post(func() { v.onReport(node, report) })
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

func (v *supervision) onReport(node int, report share.Report) {
	switch report.Kind {
	case share.Exited:
		v.onExit(node, report)
	case share.FromPMI:
		v.exchange.Receive(node, report.PMI)
	case share.Failed:
		v.fail(report.ExitCode, report.Reason)
	case share.Warning:
		v.console.warning(report.Reason)
	case share.Terminating:
		v.ending = true
	case share.InputClosed:
		v.deaf[node].Store(true)
	case share.Lost:
		v.deaf[node].Store(true)
		v.nodesLeft--
		v.onLost(node, report.Reason)
	case share.Ended:
		v.deaf[node].Store(true)
		v.nodesLeft--
		v.outcome.CPUTime += report.CPUTime
		v.outcome.PeakMemoryKB = max(v.outcome.PeakMemoryKB, report.PeakMemoryKB)
	}
}

func (v *supervision) sendPMI(node int, message *pmi.Message) {
	if handle := v.handles[node]; handle != nil {
		handle.Send(share.Order{Kind: share.ToPMI, PMI: message})
	}
}

func (v *supervision) sendAll(order share.Order) {
	for _, handle := range v.handles {
		if handle != nil {
			handle.Send(order)
		}
	}
}
