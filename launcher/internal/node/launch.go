package node

// This file starts the tasks and notes their ends.

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/stack"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/taskenv"
)

// PIDVariable tells a task its own process id.
const PIDVariable = "SLURM_TASK_PID"

// starter holds what starting one task has in common with the next.
type starter struct {
	*Tasks
	variables taskenv.Node
	onNode    []string
	programs  map[int]*readyProgram
}

type readyProgram struct {
	*protocol.Program
	dir     string
	env     process.Environment
	notices []string
	paths   map[string]string // where each command was found
}

func (t *Tasks) launch() (err error) {
	defer t.releaseMessages()
	t.Supervisor.ShedPeak()
	process.ReserveDescriptors(t.descriptors + 24)
	if t.poller, err = streams.NewPoller(); err != nil {
		return err
	}
	t.outputs = newOutputs(t)
	s := &starter{Tasks: t, variables: taskenv.Node{Index: t.Part.Index, Plan: &t.Part.Plan, Hardware: t.Hardware}, programs: map[int]*readyProgram{}}
	for index := range t.Step.Programs {
		s.variables.Components = append(s.variables.Components, t.Step.Programs[index].Component)
	}
	s.onNode = s.variables.Variables()
	if err := s.prepareAll(); err != nil {
		return err
	}
	for _, hooks := range t.hooks {
		if hooks.BeforeTasks == nil {
			continue
		}
		if err := hooks.BeforeTasks(); err != nil {
			return err
		}
	}
	t.releaseMessages()
	for local := range t.Part.Plan.Tasks {
		if err := s.start(local); err != nil {
			return fmt.Errorf("cannot start task %d: %w", t.Part.Plan.Tasks[local].Rank, err)
		}
	}
	return nil
}

// prepareAll finds what would keep a later task from starting, before the first one does.
func (s *starter) prepareAll() error {
	for local := range s.Part.Plan.Tasks {
		task := &s.Part.Plan.Tasks[local]
		program := &s.Step.Programs[task.Component]
		if s.programs[task.Component] == nil {
			ready, err := s.ready(program)
			if err != nil {
				return err
			}
			s.programs[task.Component] = ready
		}
		for _, stream := range [...]*protocol.Stream{&program.Output, &program.Error} {
			if stream.File == nil {
				continue
			}
			if err := s.outputs.openFile(s.path(task, stream), program.Append); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *starter) ready(program *protocol.Program) (*readyProgram, error) {
	ready := &readyProgram{Program: program, dir: program.Dir, paths: map[string]string{}}
	_, err := unlessEnded(s.Tasks, program.Dir, func() (any, error) { return nil, s.reachDir(program) }, nil)
	if err != nil && (program.RequireDir || errors.As(err, new(endedError))) {
		return nil, fmt.Errorf("cannot enter %q: %w", program.Dir, err)
	} else if err != nil {
		ready.notices = []string{fmt.Sprintf("glaunch: error: cannot enter %q on %s (%v), so the task runs in /tmp", program.Dir, s.Part.Plan.Node, err)}
		ready.dir = "/tmp"
	}
	ready.env = process.NewEnvironment(program.Env, s.onNode, []string{PIDVariable})
	return ready, nil
}

func (s *starter) reachDir(program *protocol.Program) error {
	if program.MakesDir {
		if err := os.MkdirAll(program.Dir, os.FileMode(0o777&^s.Step.Umask)); err != nil {
			return errors.Unwrap(err)
		}
	}
	return unix.Access(program.Dir+"/.", unix.X_OK)
}

// path names the file of a task's stream.
func (s *starter) path(task *engine.Task, stream *protocol.Stream) string {
	names := s.Step.Names
	names.Rank, names.Node, names.NodeIndex = task.Rank, s.Part.Plan.Node, s.Part.Index
	return process.Within(s.Step.Programs[task.Component].Dir, stream.File.Expand(names))
}

func (s *starter) start(local int) error {
	task := &s.Part.Plan.Tasks[local]
	program := s.programs[task.Component]
	ends, err := s.connect(task)
	defer ends.closeTaskSide()
	for index, stream := range ends.outputs {
		stream.rank, stream.descriptor = task.Rank, 3-len(ends.outputs)+index
	}
	fork := s.newFork(local, program, ends)
	defer fork.closeExtra()
	if err == nil {
		err = s.complete(fork, program)
	}
	if err == nil {
		err = s.fork(fork)
	}
	notices := slices.Concat(program.notices, s.variables.VerboseLines(local))
	if notRun, ok := errors.AsType[*process.ExecError](err); ok {
		notices, err = append(notices, "glaunch: error: "+text.Printable(notRun.Error())), nil
		defer s.exited(fork, protocol.TaskExit{Status: syscall.WaitStatus(notRun.Errno << 8)})
	}
	if len(notices) > 0 && len(ends.outputs) > 0 && program.Error.Takes(task.Rank) {
		lines := strings.ReplaceAll(strings.Join(notices, "\n"), taskenv.PIDPlaceholder, strconv.Itoa(fork.PID))
		s.outputs.insert(ends.outputs[len(ends.outputs)-1], lines+"\n")
	}
	return errors.Join(err, s.outputs.follow(ends.outputs))
}

func (s *starter) newFork(local int, program *readyProgram, ends *taskEnds) *Fork {
	task := &s.Part.Plan.Tasks[local]
	command := process.Command{
		Args: program.Command, Dir: program.dir, Files: ends.files, Terminal: s.hasTerminal(task), Traceable: true, PIDVariable: PIDVariable,
		Umask: &s.Step.Umask, Nice: s.Step.Nice, Limits: s.Step.Limits, IgnoresHangup: s.Step.IgnoresHangup, Ignores: s.Step.Withheld, Tag: s.Step.Key.Tag(task.Rank),
	}
	var input unix.Stat_t
	if len(ends.files) > 0 && unix.Fstat(ends.files[0], &input) == nil {
		s.inputPipes = append(s.inputPipes, input.Ino)
	}
	if s.Part.Commands != nil {
		command.Args = s.Part.Commands[local]
	}
	if !s.Host.Rehearsed {
		command.CPUs, command.Memory, command.PreferMemory = task.CPUs, task.Memory, program.PreferMemory
	}
	return &Fork{Task: task, Variables: s.variables.OfTask(local), Command: command}
}

// closeExtra closes our copies of the descriptors that plugins have given the task.
func (f *Fork) closeExtra() {
	for _, placed := range f.Command.Extra {
		_ = unix.Close(placed.FD)
	}
}

// complete lets the plugins change the command, and then finds its program.
func (s *starter) complete(fork *Fork, program *readyProgram) error {
	for _, hooks := range s.hooks {
		if hooks.BeforeFork == nil {
			continue
		}
		if err := hooks.BeforeFork(fork); err != nil {
			return err
		}
	}
	command := &fork.Command
	command.Env, fork.Variables = program.env.With(fork.Variables), nil
	if command.Path != "" {
		return nil
	}
	name, env := command.Args[0], command.Env
	if _, found := program.paths[name]; !found {
		// If the step is ended meanwhile, the task is not forked.
		program.paths[name], _ = unlessEnded(s.Tasks, name, func() (string, error) { return process.LookPath(name, env, program.dir), nil }, nil)
	}
	command.Path = program.paths[name]
	return nil
}

func (t *Tasks) hasTerminal(task *engine.Task) bool { return t.Step.Terminal != nil && task.Rank == 0 }

// fork holds no lock while the program loads, and afterwards makes up for the signals that came before the task.
func (t *Tasks) fork(fork *Fork) error {
	t.mutex.Lock()
	ending := t.ending()
	t.forking = ending == 0
	t.mutex.Unlock()
	if ending != 0 {
		t.exited(fork, protocol.TaskExit{Status: syscall.WaitStatus(ending)})
		return nil
	}
	listed := make(chan struct{})
	t.running.Add(1)
	pid, err := t.Supervisor.Start(fork.Command, func(exit process.Exit) {
		stack.Go(func() {
			<-listed
			t.taskEnded(fork, exit)
		})
	})
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.forking = false
	if err != nil {
		t.running.Done()
		return err
	}
	t.pids[pid], fork.PID = true, pid
	close(listed)
	for _, number := range t.owed {
		t.signalTask(pid, number)
	}
	if ending := t.ending(); ending != 0 {
		t.Supervisor.SignalGroup(pid, ending)
	}
	return nil
}

func (t *Tasks) taskEnded(fork *Fork, exit process.Exit) {
	defer t.running.Done()
	t.mutex.Lock()
	delete(t.pids, fork.PID)
	t.lingers = t.lingers || t.wasAskedTo(exit.Status)
	t.mutex.Unlock()
	t.exited(fork, protocol.TaskExit{Status: exit.Status, CPUTime: exit.CPUTime, SystemTime: exit.SystemTime, PeakMemoryKB: exit.PeakMemoryKB})
}

func (t *Tasks) exited(fork *Fork, exit protocol.TaskExit) {
	exit.Rank = fork.Task.Rank
	for _, hooks := range t.hooks {
		if hooks.OnExit != nil {
			hooks.OnExit(fork, &exit)
		}
	}
	t.emit(protocol.Event{Kind: protocol.Exited, Exit: exit})
}
