package node

// This file holds the one rule by which a signal reaches each task once.
//
// Slurm sends a job's signal either to its own task alone, which is the shim, or to every process of its steps: the
// shim, the agent, the tasks and perhaps the launcher too. So the shim's signal is passed on unless the agent has had
// it as well, and the launcher's is passed on unless it is an echo of the job's.

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	// agentLag is how much later than the shim the agent may get the same signal.
	agentLag = 100 * time.Millisecond
	// shimLag is the other way round, on a busy node. Slurm signals children first.
	shimLag = time.Second
	// EchoWindow is how far apart a job's signal may reach the script and the agents.
	EchoWindow = 400 * time.Millisecond
)

// signalTarget is a step's processes on a node.
type signalTarget interface {
	// give sends a signal to the tasks, also to those yet to start.
	give(syscall.Signal)
	// giveAll is give for every process of the step, as a request to end.
	giveAll(syscall.Signal)
	// noteGiven says that all running processes have had a signal from Slurm, so only later tasks lack it.
	noteGiven(protocol.Signal)
	// noteJobSignal comes once for each of the job's signals.
	noteJobSignal(protocol.Signal)
	kill()
}

type signalRule struct {
	target   signalTarget
	killWait time.Duration
	echo     time.Duration  // 0 outside Slurm
	withheld syscall.Signal // a signal of the job's that the tasks start with ignored, since Slurm may send it to every process
	key      process.StepKey

	mutex  sync.Mutex
	states map[syscall.Signal]*signalState
	timers []*time.Timer
}

type signalState struct {
	fromJob    time.Time // when the job had it last
	unechoed   bool      // the launcher's copy of that has not come
	atAgent    time.Time // when the agent had it, until the shim has too
	atShim     held      // each is passed on unless the agent gets one too
	atLauncher held      // each is passed on unless the job gets one too
	terminated bool      // the tasks have had it as a request to end
}

// held is signals that wait, the oldest first.
type held []*time.Timer

func (r *signalRule) state(number syscall.Signal) *signalState {
	if r.states == nil {
		r.states = map[syscall.Signal]*signalState{}
	}
	if r.states[number] == nil {
		r.states[number] = &signalState{}
	}
	return r.states[number]
}

func (r *signalRule) hear(signal protocol.Signal) {
	if signal.Intent == protocol.Kill {
		r.target.kill()
		return
	}
	if signal.Number == r.withheld && (signal.Source == protocol.FromShim || signal.Source == protocol.FromAgent && r.allIgnore(signal.Number)) {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	state := r.state(signal.Number)
	if signal.Cancels() {
		r.killAfter(r.killWait)
	}
	switch echoes := time.Since(state.fromJob) < r.echo; {
	case signal.Source == protocol.FromAgent:
		r.target.noteGiven(signal)
		wasHeld := state.atShim.dropOne()
		if !wasHeld {
			state.atAgent = time.Now()
			r.noteJobSignal(signal, state)
		}
	case signal.Source == protocol.FromShim && time.Since(state.atAgent) < shimLag:
		state.atAgent = time.Time{}
	case signal.Source == protocol.FromShim:
		r.noteJobSignal(signal, state)
		r.hold(&state.atShim, agentLag, func() { r.passJobSignal(signal) })
	case echoes && signal.Cancels():
		state.terminated = true
	case echoes && signal.Source == protocol.FromLauncher && state.unechoed:
		state.unechoed = false
	case signal.Source == protocol.FromLauncher && r.echo > 0:
		r.hold(&state.atLauncher, r.echo, func() { r.pass(signal, state) })
	default:
		r.pass(signal, state)
	}
}

// allIgnore reports whether no process of the step has put a handler in place, and so might stop early. A launcher among them only passes it on.
func (r *signalRule) allIgnore(number syscall.Signal) bool {
	own, _ := os.Stat(process.Self)
	found, err := process.Scan(func(step process.StepKey, _ int) bool { return step == r.key })
	return err == nil && !slices.ContainsFunc(found, func(p process.Process) bool {
		program, _ := os.Stat("/proc/" + strconv.Itoa(p.PID) + "/exe")
		return !os.SameFile(program, own) && process.Catches(p.PID, number)
	})
}

func (r *signalRule) noteJobSignal(signal protocol.Signal, state *signalState) {
	state.fromJob = time.Now()
	state.unechoed = !state.atLauncher.dropOne()
	r.target.noteJobSignal(signal)
}

// passJobSignal sets no time for the end. If the job is ending Slurm does, and otherwise the tasks may go on.
func (r *signalRule) passJobSignal(signal protocol.Signal) {
	if signal.Ends() {
		r.target.giveAll(signal.Number)
	} else {
		r.target.give(signal.Number)
	}
}

func (r *signalRule) pass(signal protocol.Signal, state *signalState) {
	switch {
	case !signal.Cancels():
		r.target.give(signal.Number)
	case !state.terminated:
		state.terminated = true
		r.target.giveAll(signal.Number)
	}
}

// loseLauncher kills the tasks. But Slurm kills the launcher with the script, so after the job's SIGTERM they keep their time.
func (r *signalRule) loseLauncher() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.hold(new(held), r.echo, func() { r.killAfter(r.killWait - min(time.Since(r.state(unix.SIGTERM).fromJob), r.killWait)) })
}

// hold acts later, unless the signal is dropped by then.
func (r *signalRule) hold(waiting *held, delay time.Duration, act func()) {
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if at := slices.Index(*waiting, timer); at >= 0 {
			*waiting = slices.Delete(*waiting, at, at+1)
			act()
		}
	})
	*waiting = append(*waiting, timer)
}

func (h *held) dropOne() (dropped bool) {
	if len(*h) == 0 {
		return false
	}
	*h = (*h)[1:]
	return true
}

func (r *signalRule) killAfter(delay time.Duration) {
	r.timers = append(r.timers, time.AfterFunc(delay, r.target.kill))
}

func (r *signalRule) stop() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, timer := range r.timers {
		timer.Stop()
	}
}
