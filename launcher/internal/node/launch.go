package node

// This file starts the tasks and notes their ends.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/taskenv"
)

const pidVariable = "SLURM_TASK_PID"

// starter holds what starting one task has in common with the next.
type starter struct {
	*Tasks
	variables taskenv.Node
	onNode    []string
	programs  map[int]*readyProgram
}

type readyProgram struct {
	*Program
	dir     string
	env     process.Environment
	notices []string
	paths   map[string]string // where each command was found
}

func (t *Tasks) launch() (err error) {
	defer t.pmi.giveUp()
	t.supervisor.ShedPeak()
	process.ReserveDescriptors(t.descriptors + 24)
	if t.poller, err = streams.NewPoller(); err != nil {
		return err
	}
	t.outputs = newOutputs(t)
	s := &starter{Tasks: t, variables: taskenv.Node{Index: t.part.Index, Plan: &t.part.Plan, Hardware: t.hardware}, programs: map[int]*readyProgram{}}
	for index := range t.step.Programs {
		s.variables.Components = append(s.variables.Components, t.step.Programs[index].Component)
	}
	s.onNode = s.variables.Variables()
	if err := s.prepareAll(); err != nil {
		return err
	}
	if err := t.pmi.start(); err != nil {
		return err
	}
	for local := range t.part.Plan.Tasks {
		if err := s.start(local); err != nil {
			return fmt.Errorf("cannot start task %d: %w", t.part.Plan.Tasks[local].Rank, err)
		}
	}
	return nil
}

// prepareAll finds what would keep a later task from starting, before the first one does.
func (s *starter) prepareAll() error {
	for local := range s.part.Plan.Tasks {
		task := &s.part.Plan.Tasks[local]
		program := &s.step.Programs[task.Component]
		if s.programs[task.Component] == nil {
			ready, err := s.ready(program)
			if err != nil {
				return err
			}
			s.programs[task.Component] = ready
		}
		for _, stream := range [...]*Stream{&program.Output, &program.Error} {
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

func (s *starter) ready(program *Program) (*readyProgram, error) {
	ready := &readyProgram{Program: program, dir: program.Dir, paths: map[string]string{}}
	_, err := unlessEnded(s.Tasks, program.Dir, func() (any, error) { return nil, unix.Access(program.Dir+"/.", unix.X_OK) }, nil)
	if err != nil && (program.RequireDir || errors.As(err, new(endedError))) {
		return nil, fmt.Errorf("cannot enter %q: %w", program.Dir, err)
	} else if err != nil {
		ready.notices = []string{fmt.Sprintf("glaunch: error: cannot enter %q on %s (%v), so the task runs in /tmp", program.Dir, s.part.Plan.Node, err)}
		ready.dir = "/tmp"
	}
	ready.env = process.NewEnvironment(program.Env, s.onNode, []string{pidVariable})
	return ready, nil
}

// path names the file of a task's stream.
func (s *starter) path(task *engine.Task, stream *Stream) string {
	names := s.step.Names
	names.Rank, names.Node, names.NodeIndex = task.Rank, s.part.Plan.Node, s.part.Index
	return process.Within(s.step.Programs[task.Component].Dir, stream.File.Expand(names))
}

func (s *starter) start(local int) error {
	task := &s.part.Plan.Tasks[local]
	program := s.programs[task.Component]
	ends, err := s.connect(task)
	defer ends.closeTaskSide()
	if err != nil {
		return errors.Join(err, s.outputs.follow(ends.outputs))
	}
	pid, err := s.fork(task, s.command(local, program, ends))
	notices := slices.Concat(program.notices, s.variables.VerboseLines(local))
	if notRun, ok := errors.AsType[*process.ExecError](err); ok {
		notices, err = append(notices, "glaunch: error: "+text.Printable(notRun.Error())), nil
		defer s.reportExit(task, Report{Status: syscall.WaitStatus(notRun.Errno << 8)})
	}
	if len(notices) > 0 && len(ends.outputs) > 0 && program.Error.Takes(task.Rank) {
		lines := strings.ReplaceAll(strings.Join(notices, "\n"), taskenv.PIDPlaceholder, strconv.Itoa(pid))
		s.outputs.insert(ends.outputs[len(ends.outputs)-1], lines+"\n")
	}
	return errors.Join(err, s.outputs.follow(ends.outputs))
}

func (s *starter) command(local int, program *readyProgram, ends *taskEnds) process.Command {
	task, args := &s.part.Plan.Tasks[local], program.Command
	if s.part.Commands != nil {
		args = s.part.Commands[local]
	}
	env := program.env.With(append(s.variables.OfTask(local), ends.env...))
	if _, found := program.paths[args[0]]; !found {
		// If the step is ended meanwhile, the task is not forked.
		program.paths[args[0]], _ = unlessEnded(s.Tasks, args[0], func() (string, error) { return process.Look(args[0], env, program.dir), nil }, nil)
	}
	command := process.Command{
		Path: program.paths[args[0]], Args: args, Env: env, Dir: program.dir, Files: ends.files, Extra: ends.extra,
		PIDVariable: pidVariable, Umask: &s.step.Umask, Nice: s.step.Nice, Limits: s.step.Limits, Mark: s.step.Key.Mark(task.Rank),
		OOMScore: s.runner.host.Memory.taskScore(), Terminal: s.hasTerminal(task), Traceable: true, IgnoresHangup: s.step.IgnoresHangup,
	}
	if !s.runner.host.Rehearsed {
		command.CPUs, command.Memory, command.PreferMemory = task.CPUs, task.Memory, program.PreferMemory
	}
	return command
}

func (t *Tasks) hasTerminal(task *engine.Task) bool { return t.step.Terminal != nil && task.Rank == 0 }

// fork holds no lock while the program loads, and afterwards makes up for the signals that came before the task.
func (t *Tasks) fork(task *engine.Task, command process.Command) (pid int, err error) {
	t.mutex.Lock()
	ending := t.ending()
	t.forking = ending == 0
	t.mutex.Unlock()
	if ending != 0 {
		t.reportExit(task, Report{Status: syscall.WaitStatus(ending)})
		return 0, nil
	}
	listed := make(chan int, 1)
	t.running.Add(1)
	pid, err = t.supervisor.Start(withPrologs(command, t.step.SiteProlog, t.step.Programs[task.Component].Prolog), func(exit process.Exit) {
		go func() { t.taskEnded(task, <-listed, command, exit) }()
	})
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.forking = false; err != nil {
		t.running.Done()
		return 0, err
	}
	t.pids[pid] = true
	listed <- pid
	for _, number := range t.owed {
		t.signalTask(pid, number)
	}
	if ending := t.ending(); ending != 0 {
		t.supervisor.SignalGroup(pid, ending)
	}
	return pid, nil
}

func (t *Tasks) taskEnded(task *engine.Task, pid int, command process.Command, exit process.Exit) {
	defer t.running.Done()
	t.mutex.Lock()
	delete(t.pids, pid)
	t.lingers = t.lingers || t.wasAskedTo(exit.Status)
	t.mutex.Unlock()
	killedByOthers := process.ShellStatus(exit.Status) == 128+int(unix.SIGKILL) && !isClosed(t.killed)
	outOfMemory := t.memory.outgrew(task.Rank) || killedByOthers && t.memory.claimKill()
	t.runEpilogs(task, pid, command)
	t.reportExit(task, Report{Status: exit.Status, OutOfMemory: outOfMemory, CPUTime: exit.CPUTime, PeakMemoryKB: exit.PeakMemoryKB})
}

func (t *Tasks) reportExit(task *engine.Task, report Report) {
	t.pmi.exited(task.Rank)
	report.Kind, report.Rank = Exited, task.Rank
	t.report(report)
}
