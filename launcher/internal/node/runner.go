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
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
)

// Host is where a Runner runs.
type Host struct {
	StateDir string
	// Rehearsed nodes have CPUs and memory that this machine lacks, so their tasks are not bound.
	Rehearsed bool
	// Echo is EchoWindow under Slurm's step.
	Echo   time.Duration
	Memory MemoryControl
}

// Runner runs the tasks of any number of steps in this process.
type Runner struct {
	Supervisor *process.Supervisor
	host       Host
	memory     memoryWatch

	mutex    sync.Mutex
	running  map[*Tasks]bool
	promised int // descriptors, to tasks that have not started yet
}

// NewRunner makes this process the parent of its tasks' orphans.
func NewRunner(supervisor *process.Supervisor, host Host) *Runner {
	process.AdoptOrphans()
	return &Runner{Supervisor: supervisor, host: host, memory: memoryWatch{control: host.Memory}, running: map[*Tasks]bool{}}
}

// Prepared is a step's tasks on a node.
type Prepared interface {
	Handle
	// LoseLauncher ends them, once their launcher is gone.
	LoseLauncher()
}

// Prepare takes a step in, or says why its tasks could not all start. They wait for the Start order.
func (r *Runner) Prepare(step *Step, part *Part, hardware *engine.Node, report Reporter) (Prepared, error) {
	t := newTasks(r, step, part, hardware, report)
	count := len(part.Plan.Tasks)
	if room := r.Supervisor.RoomForProcesses(step.Limits, count); room < count {
		return nil, fmt.Errorf("%s: the limit on processes leaves room for %s of %d (%w); raise ulimit -u, or run fewer tasks a node",
			part.Plan.Node, text.Count(room, "task"), count, syscall.EAGAIN)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if room := process.RoomForDescriptors(r.promised+t.descriptors) - r.promised; room < t.descriptors {
		return nil, fmt.Errorf("%s: %s need %d descriptors, but %d are left (%w); raise the hard limit (ulimit -Hn), or run fewer tasks a node",
			part.Plan.Node, text.Count(count, "task"), t.descriptors, max(room, 0), syscall.EMFILE)
	}
	r.promised += t.descriptors
	r.running[t] = true
	return t, nil
}

// descriptorsFor counts our ends of the tasks' streams and files, and what the step needs besides.
func descriptorsFor(step *Step, part *Part) int {
	count := 12
	if step.MPI.Offer != "none" {
		count += len(part.Plan.Tasks) // each rank's connection
	}
	for _, task := range part.Plan.Tasks {
		program := &step.Programs[task.Component]
		if program.Input.File == nil && program.Input.Takes(task.Rank) {
			count++
		}
		outputs := []Stream{program.Output, program.Error}
		if program.Error.Destination == program.Output.Destination && slices.Equal(program.Error.File, program.Output.File) {
			outputs = outputs[:1]
		}
		for _, stream := range outputs {
			if stream.Takes(task.Rank) || step.Stall > 0 {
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
}

func (r *Runner) steps() []*Tasks {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.running))
}

// Hear tells every step of a signal that the shim or the agent has had.
func (r *Runner) Hear(number syscall.Signal, cause Cause) {
	for _, t := range r.steps() {
		t.Send(Order{Kind: Signal, Signal: number, Cause: cause})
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

// Sweep ends what is left of a step that has no launcher. Tasks that have had the job's SIGTERM keep their time.
func (r *Runner) Sweep(step process.Tracker) error {
	for _, t := range r.steps() {
		if step.Key.Covers(t.step.Key) {
			t.LoseLauncher()
			select {
			case <-t.gone:
			case <-time.After(t.step.KillWait + time.Second): // the sweep has a limit of its own
			}
		}
	}
	return step.Sweep()
}
