package node

// This file is the life of a step's tasks on a node: start, orders, and the end.

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// Tasks is the tasks of one step on one node.
type Tasks struct {
	runner      *Runner
	supervisor  *process.Supervisor
	step        *Step
	part        *Part
	hardware    *engine.Node
	tracker     process.Tracker
	descriptors int
	report      Reporter

	signals signalRule
	clock   clock
	poller  *streams.Poller
	outputs *outputs
	inputs  inputs
	pmi     *pmiLink
	memory  *watchedStep
	usage   usage

	begin, failOnce sync.Once
	running         sync.WaitGroup // tasks whose end is not reported yet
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
	ended   bool
}

func newTasks(runner *Runner, step *Step, part *Part, hardware *engine.Node, report Reporter) *Tasks {
	t := &Tasks{
		runner: runner, supervisor: runner.Supervisor, step: step, part: part, hardware: hardware, report: report,
		tracker: process.Tracker{Key: step.Key, Ranks: Ranks(&part.Plan)}, descriptors: descriptorsFor(step, part),
		launched: make(chan struct{}), stopping: make(chan struct{}), killed: make(chan struct{}), gone: make(chan struct{}), pids: map[int]bool{},
	}
	t.signals = signalRule{target: t, killWait: step.KillWait, echo: runner.host.Echo}
	t.pmi = newPMILink(t)
	return t
}

// Send delivers an order.
func (t *Tasks) Send(order Order) {
	switch order.Kind {
	case Start:
		t.start()
	case Signal, Terminate:
		t.signals.hear(order)
	case Kill:
		t.kill()
	case Input:
		t.feed(order.Data)
	case Resize:
		t.inputs.resize(WindowSize{order.Rows, order.Columns})
	case ToPMI:
		t.pmi.receive(order.PMI)
	}
}

// LoseLauncher ends the tasks of a launcher that is gone.
func (t *Tasks) LoseLauncher() {
	t.begin.Do(t.callOff)
	t.signals.loseLauncher()
}

func (t *Tasks) start() { t.begin.Do(func() { go t.run() }) }

func (t *Tasks) callOff() {
	t.runner.redeem(t)
	t.pmi.giveUp()
	close(t.launched)
	close(t.gone)
	t.runner.forget(t)
	go t.finish()
}

func (t *Tasks) run() {
	t.clock.start(t.step.TimeLimit, t.expire)
	t.memory = t.runner.memory.watch(t.tracker, t.part.Plan.MemoryMB)
	t.startWatching()
	if err := t.launch(); err != nil {
		t.failLaunch(err)
	}
	t.runner.redeem(t)
	close(t.launched)
	t.running.Wait()
	t.endLeftovers()
	t.memory.stop()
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
	failure := Report{ExitCode: 1, Reason: err.Error()}
	if failure.Errno, _ = errors.AsType[syscall.Errno](err); errors.As(err, new(endedError)) {
		t.mutex.Lock()
		failure.ExitCode = 128 + int(t.ending())
		t.mutex.Unlock()
	}
	t.failWith(failure)
}

func (t *Tasks) finish() {
	t.clock.stop()
	t.signals.stop()
	profile := t.stopWatching()
	t.mutex.Lock()
	t.ended = true
	t.mutex.Unlock()
	t.report(Report{Kind: Ended, Profile: profile})
}

// tell reports news that may come at any time, but never after the end.
func (t *Tasks) tell(news Report) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.ended {
		t.report(news)
	}
}

func (t *Tasks) expire() {
	t.tell(Report{Kind: TimeIsUp})
	t.signals.hear(Order{Kind: Terminate, Signal: unix.SIGTERM})
}

func (t *Tasks) endLeftovers() {
	t.pmi.close()
	if !t.supervisor.HasOrphans(t.tracker) {
		return
	}
	t.mutex.Lock()
	lingers := t.lingers
	t.mutex.Unlock()
	if lingers {
		defer time.AfterFunc(t.step.KillWait, t.kill).Stop()
	}
	if lingers || t.step.WaitForChildren {
		t.tracker.Await(t.killed)
	}
	if err := t.tracker.Sweep(); err != nil {
		t.fail(1, err.Error())
	}
}

func (t *Tasks) fail(exitCode int, reason string) {
	t.failWith(Report{ExitCode: exitCode, Reason: reason})
}

// failWith reports the first reason why the step cannot go on, and ends the tasks.
func (t *Tasks) failWith(failure Report) {
	t.failOnce.Do(func() {
		failure.Kind, failure.Reason = Failed, fmt.Sprintf("%s: %s", t.part.Plan.Node, failure.Reason)
		t.report(failure)
	})
	t.kill()
}

func (t *Tasks) feed(data []byte) {
	if <-t.launched; t.inputs.write(data) != nil {
		t.tell(Report{Kind: InputClosed})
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
		t.supervisor.SignalGroup(pid, number)
	default:
		t.supervisor.Signal(pid, number)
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
	t.supervisor.SignalStrays(t.tracker, t.pids, number)
	for pid := range t.pids {
		t.supervisor.SignalGroup(pid, unix.SIGCONT)
		t.supervisor.SignalGroup(pid, number)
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

func (t *Tasks) noteGiven(number syscall.Signal) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if number == unix.SIGTERM {
		t.ask(number)
	} else {
		t.owe(number)
	}
}

func (t *Tasks) noteJobSignal(number syscall.Signal) {
	switch number {
	case unix.SIGTSTP:
		t.clock.pause()
	case unix.SIGCONT:
		t.clock.resume()
	}
	t.tell(Report{Kind: JobSignal, Signal: number})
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
		t.supervisor.SignalGroup(pid, unix.SIGKILL)
	}
	if t.forking { // a task that hangs in its exec has no id yet
		go t.supervisor.SignalStrays(t.tracker, nil, unix.SIGKILL)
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
