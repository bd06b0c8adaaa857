package node

// This file is the life of a step's tasks on a node: start, requests, and the end.

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/stack"
	"glaunch/launcher/internal/sys/streams"
)

// Tasks is the tasks of one step on one node. Its exported parts are for plugins, which change none of them.
type Tasks struct {
	Step       *protocol.Step
	Part       *protocol.Part
	Hardware   *engine.Node
	Host       *Host
	Supervisor *process.Supervisor
	Tracker    process.Tracker

	runner        *Runner
	prepared      time.Time
	hooks         []*Hooks
	watchesOutput bool
	descriptors   int

	signals signalRule
	poller  *streams.Poller
	outputs *outputs
	inputs  inputs
	writing atomic.Bool
	// inputPipes are the inodes of the tasks' standard inputs.
	inputPipes []uint64

	begin, failOnce sync.Once
	running         sync.WaitGroup // tasks whose end is not reported yet
	hooked          chan struct{}  // closed when the plugins can take messages
	launched        chan struct{}  // closed when no more tasks will start
	stopping        chan struct{}  // closed when the step is first told to end
	killed          chan struct{}
	gone            chan struct{} // closed when no process is left, which may be before the output has been taken

	mutex   sync.Mutex
	pids    map[int]bool     // of the living tasks
	owed    []syscall.Signal // to the tasks that have not started yet
	asked   []syscall.Signal // that asked every process to end
	forking bool
	lingers bool // a task died of such a signal, so what it started still has its time

	emitting sync.Mutex
	onEvent  protocol.EventHandler
	ended    bool
}

func newTasks(runner *Runner, step *protocol.Step, part *protocol.Part, hardware *engine.Node, onEvent protocol.EventHandler) *Tasks {
	t := &Tasks{
		Step: step, Part: part, Hardware: hardware, Host: &runner.Host, Supervisor: runner.Supervisor,
		Tracker: process.Tracker{Key: step.Key, Ranks: protocol.Ranks(&part.Plan), Node: part.Plan.Node},
		runner:  runner, prepared: time.Now(), onEvent: onEvent, pids: map[int]bool{},
		hooked: make(chan struct{}), launched: make(chan struct{}), stopping: make(chan struct{}), killed: make(chan struct{}), gone: make(chan struct{}),
	}
	t.signals = signalRule{target: t, killWait: step.KillWait, withheld: step.Withheld, key: step.Key, echo: runner.Host.Echo}
	return t
}

// Send delivers a request.
func (t *Tasks) Send(request protocol.Request) {
	switch request.Kind {
	case protocol.Start:
		t.begin.Do(func() { stack.Go(t.run) })
	case protocol.Deliver:
		slog.Debug("signal for tasks", "step", t.Step.ID, "node", t.Part.Plan.Node, "signal", request.Signal)
		t.signals.hear(request.Signal)
	case protocol.Input:
		t.feed(request.Data)
	case protocol.ResizeWindow:
		t.inputs.resize(request.Size)
	case protocol.ToPlugin:
		<-t.hooked
		for _, hooks := range t.hooks {
			if hooks.plugin == request.Message.Plugin {
				hooks.OnMessage(request.Message)
			}
		}
	}
}

// releaseMessages is called by one goroutine only.
func (t *Tasks) releaseMessages() {
	if !isClosed(t.hooked) {
		close(t.hooked)
	}
}

// LoseLauncher ends the tasks of a launcher that is gone.
func (t *Tasks) LoseLauncher() {
	t.begin.Do(t.callOff)
	t.signals.loseLauncher()
}

func (t *Tasks) callOff() {
	t.runner.redeem(t)
	t.releaseMessages()
	close(t.launched)
	close(t.gone)
	t.runner.forget(t)
	go t.finish()
}

func (t *Tasks) run() {
	slog.Debug("starting tasks", "step", t.Step.ID, "node", t.Part.Plan.Node, "tasks", len(t.Part.Plan.Tasks))
	for _, hooks := range t.hooks {
		if hooks.OnStart != nil {
			hooks.OnStart()
		}
	}
	if t.IsWatched() {
		t.watch()
		return
	}
	if err := t.launch(); err != nil {
		t.failLaunch(err)
	}
	t.runner.redeem(t)
	close(t.launched)
	t.running.Wait()
	t.endLeftovers()
	close(t.gone)
	t.runner.forget(t)
	t.inputs.close()
	if t.poller != nil {
		t.poller.Stop()
		t.outputs.close()
	}
	t.finish()
}

func (t *Tasks) failLaunch(err error) {
	if errors.As(err, new(endedError)) {
		t.fail(128+int(t.Ending()), err)
	} else {
		t.fail(1, err)
	}
}

func (t *Tasks) finish() {
	t.signals.stop()
	for _, hooks := range t.hooks {
		if hooks.OnEnd != nil {
			hooks.OnEnd()
		}
	}
	t.emit(protocol.Event{Kind: protocol.Ended})
}

// emit is for all events but output. They may come at any time, but never after the end.
func (t *Tasks) emit(event protocol.Event) {
	t.emitting.Lock()
	defer t.emitting.Unlock()
	if !t.ended {
		t.ended = event.Kind == protocol.Ended
		t.onEvent(event)
	}
}

func (t *Tasks) errorHere(err error) *protocol.Error {
	return protocol.ErrorOf(fmt.Errorf("%s: %w", t.Part.Plan.Node, err))
}

func (t *Tasks) endLeftovers() {
	for _, hooks := range t.hooks {
		if hooks.AfterTasks != nil {
			hooks.AfterTasks()
		}
	}
	if !t.Supervisor.HasOrphans(t.Tracker) {
		return
	}
	t.mutex.Lock()
	lingers := t.lingers
	t.mutex.Unlock()
	if lingers {
		defer time.AfterFunc(t.Step.KillWait, t.kill).Stop()
	}
	if lingers || t.Step.WaitForChildren {
		t.Tracker.Await(t.killed)
	}
	if !isClosed(t.killed) {
		t.Tracker.Drain(t.inputPipes, t.IsWriting, t.killed)
	}
	if err := t.Tracker.KillAll(); err != nil {
		t.fail(1, err)
	}
}

// fail reports the first reason why the step cannot go on, and ends the tasks.
func (t *Tasks) fail(status int, err error) {
	t.failOnce.Do(func() { t.emit(protocol.Event{Kind: protocol.Failed, Status: status, Error: t.errorHere(err)}) })
	t.kill()
}

func (t *Tasks) feed(data []byte) {
	<-t.launched
	if err := t.inputs.write(data); err != nil {
		t.emit(protocol.Event{Kind: protocol.InputClosed})
	}
}

func (t *Tasks) give(number syscall.Signal) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.owe(number)
	for pid := range t.pids {
		t.signalTask(pid, number)
	}
}

// signalTask gives a terminal's signals to a task's whole group, as a terminal would. Others go to
// the task alone: a checkpoint signal would kill the workers that it has forked.
func (t *Tasks) signalTask(pid int, number syscall.Signal) {
	switch number {
	case unix.SIGINT, unix.SIGSTOP, unix.SIGTSTP, unix.SIGCONT:
		t.Supervisor.SignalGroup(pid, number)
	default:
		t.Supervisor.Signal(pid, number)
	}
}

func (t *Tasks) owe(number syscall.Signal) {
	if !isClosed(t.launched) {
		t.owed = append(t.owed, number)
	}
}

func (t *Tasks) giveAll(number syscall.Signal) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if isClosed(t.gone) {
		return
	}
	t.ask(number)
	t.Supervisor.SignalStrays(t.Tracker, t.pids, number)
	for pid := range t.pids {
		t.Supervisor.SignalGroup(pid, unix.SIGCONT)
		t.Supervisor.SignalGroup(pid, number)
	}
}

func (t *Tasks) ask(number syscall.Signal) {
	t.asked = append(t.asked, number)
	t.noteStopping()
}

func (t *Tasks) noteStopping() {
	if !isClosed(t.stopping) {
		close(t.stopping)
	}
}

func (t *Tasks) noteGiven(signal protocol.Signal) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if signal.Ends() {
		t.ask(signal.Number)
	} else {
		t.owe(signal.Number)
	}
}

func (t *Tasks) noteJobSignal(signal protocol.Signal) {
	for _, hooks := range t.hooks {
		if hooks.OnJobSignal != nil {
			hooks.OnJobSignal(signal)
		}
	}
	t.emit(protocol.Event{Kind: protocol.GotSignal, Signal: signal})
}

func (t *Tasks) kill() {
	t.begin.Do(t.callOff)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if isClosed(t.killed) || isClosed(t.gone) {
		return
	}
	close(t.killed)
	t.noteStopping()
	for pid := range t.pids {
		t.Supervisor.SignalGroup(pid, unix.SIGKILL)
	}
	if t.forking { // a task that hangs in its exec has no id yet
		go t.Supervisor.SignalStrays(t.Tracker, nil, unix.SIGKILL)
	}
}

// ending returns the signal that is ending the step, or 0. It is called with the lock held.
func (t *Tasks) ending() syscall.Signal {
	switch {
	case isClosed(t.killed):
		return unix.SIGKILL
	case len(t.asked) > 0:
		return t.asked[0]
	}
	return 0
}

// wasAskedTo tells whether a task died of a request to end.
func (t *Tasks) wasAskedTo(status syscall.WaitStatus) bool {
	return status.Signaled() && slices.Contains(t.asked, status.Signal())
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
