// Package node runs one node's tasks of a step: it starts them, carries their streams, runs the plugins'
// hooks, and sees that nothing outlives them. The launcher, an agent and a rehearsal all use it.
package node

// This file takes steps in, and holds what the steps of one process have in common.

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
)

// One processor keeps up with so many steps, or tasks of one.
const fewSteps, fewTasks = 2, 8

// Host is where a Runner runs.
type Host struct {
	StateDir string
	// Rehearsed nodes have CPUs and memory that this machine lacks, so their tasks are not bound.
	Rehearsed bool
	Site      *slurm.Site   // nil outside Slurm
	Echo      time.Duration // EchoWindow where the job's signals arrive
}

// Runner runs the tasks of any number of steps in this process.
type Runner struct {
	Supervisor *process.Supervisor
	Host       Host
	plugins    []Plugin

	mutex    sync.Mutex
	running  map[*Tasks]bool
	promised int // descriptors, to tasks that have not started yet
	widened  bool
}

// NewRunner makes this process the parent of its tasks' orphans.
func NewRunner(supervisor *process.Supervisor, host Host, plugins []Plugin) *Runner {
	process.AdoptOrphans()
	return &Runner{Supervisor: supervisor, Host: host, plugins: plugins, running: map[*Tasks]bool{}}
}

// Prepared is a step's tasks on a node.
type Prepared interface {
	protocol.Handle
	// LoseLauncher ends them, once their launcher is gone.
	LoseLauncher()
}

// Prepare takes a step in, or says why its tasks could not all start. They wait for the Start request.
func (r *Runner) Prepare(step *protocol.Step, part *protocol.Part, hardware *engine.Node, onEvent protocol.EventHandler) (Prepared, error) {
	t := newTasks(r, step, part, hardware, onEvent)
	err := t.preparePlugins()
	if err == nil {
		err = r.promise(t)
	}
	if err != nil {
		t.onEvent = func(protocol.Event) {}
		t.finish()
		return nil, t.errorHere(err)
	}
	return t, nil
}

func (r *Runner) promise(t *Tasks) error {
	count := len(t.Part.Plan.Tasks)
	if room := r.Supervisor.RoomForProcesses(t.Step.Limits, count); room < count {
		return fmt.Errorf("the limit on processes leaves room for %s of %d (%w); raise ulimit -u, or run fewer tasks a node",
			text.Count(room, "task"), count, syscall.EAGAIN)
	}
	t.descriptors += t.descriptorsForStreams()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if room := process.RoomForDescriptors(r.promised+t.descriptors) - r.promised; room < t.descriptors {
		return fmt.Errorf("%s need %d descriptors, but %d are left (%w); raise the hard limit (ulimit -Hn), or run fewer tasks a node",
			text.Count(count, "task"), t.descriptors, max(room, 0), syscall.EMFILE)
	}
	r.promised += t.descriptors
	r.running[t] = true
	if len(r.running) > fewSteps || count > fewTasks {
		r.widened = true
		process.Widen()
	}
	return nil
}

// descriptorsForStreams counts our ends of the tasks' streams and files, and what the step needs besides.
func (t *Tasks) descriptorsForStreams() int {
	count := 12
	for _, task := range t.Part.Plan.Tasks {
		program := &t.Step.Programs[task.Component]
		if program.Input.File == nil && program.Input.Takes(task.Rank) {
			count++
		}
		outputs := []protocol.Stream{program.Output, program.Error}
		if program.Error.Destination == program.Output.Destination && slices.Equal(program.Error.File, program.Output.File) {
			outputs = outputs[:1]
		}
		for _, stream := range outputs {
			if stream.Takes(task.Rank) || t.watchesOutput {
				count++
			}
			if slices.ContainsFunc(stream.File, func(piece streams.Piece) bool { return piece.Field == 't' }) {
				count++
			}
		}
	}
	return count
}

func (r *Runner) redeem(t *Tasks) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.promised -= t.descriptors
}

func (r *Runner) forget(t *Tasks) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.running, t)
	if r.widened && len(r.running) == 0 {
		r.widened = false
		process.Narrow()
	}
}

func (r *Runner) steps() []*Tasks {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.running))
}

func (r *Runner) covered(key process.StepKey) []*Tasks {
	return slices.DeleteFunc(r.steps(), func(t *Tasks) bool { return !key.Covers(t.Step.Key) })
}

func (r *Runner) list(key process.StepKey) (steps []protocol.RunningStep, _ error) {
	for _, t := range r.covered(key) {
		steps = append(steps, protocol.RunningStep{
			ID: t.Step.ID, Name: t.Step.Name, Key: t.Step.Key, Command: t.Step.Programs[0].Command,
			Tasks: t.Step.Layout.Tasks, Holding: t.Part.Plan.Holding, Age: time.Since(t.prepared),
		})
	}
	return steps, nil
}

// signal leaves it to the step's launcher, which has the rules for ending it.
func (r *Runner) signal(request protocol.SignalRequest) (none struct{}, _ error) {
	for _, t := range r.covered(request.Key) {
		if t.Step.ID == request.ID {
			t.emit(protocol.Event{Kind: protocol.GotSignal, Signal: request.Signal})
			return none, nil
		}
	}
	return none, fmt.Errorf("step %d has already ended", request.ID)
}

// Hear tells every step of a signal that the shim or the agent has had.
func (r *Runner) Hear(signal protocol.Signal) {
	for _, t := range r.steps() {
		t.Send(signal.Request())
	}
}

// KillAll ends every step, and returns when their processes are gone.
func (r *Runner) KillAll() {
	steps := r.steps()
	for _, t := range steps {
		t.kill()
	}
	for _, t := range steps {
		<-t.gone
	}
}

// CleanUp ends what is left of a step that has no launcher. Tasks that have had the job's SIGTERM keep their time.
func (r *Runner) CleanUp(step process.Tracker) error {
	steps := r.covered(step.Key)
	for _, t := range steps {
		t.LoseLauncher()
	}
	for _, t := range steps {
		select {
		case <-t.gone:
		case <-time.After(t.Step.KillWait + time.Second): // the tracker has a limit of its own
		}
	}
	return step.KillAll()
}
