package node

// This file starts the tasks and notes their ends.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/streams"
	"glaunch/launcher/internal/taskenv"
)

const descriptorsPerTask = 4 // three streams and PMI

// starter holds what starting one task has in common with the next.
type starter struct {
	*Share
	null     int
	programs map[int]*readyProgram
}

type readyProgram struct {
	Program
	env     process.Environment
	notices []string
	paths   map[string]string // where each command was found
}

func (s *Share) launch() (err error) {
	defer s.pmi.giveUp()
	process.ReserveDescriptors(descriptorsPerTask*len(s.spec.Tasks) + len(s.spec.Files) + 24)
	if s.poller, err = streams.NewPoller(); err != nil {
		return err
	}
	s.outputs = newOutputs(s)
	if err := errors.Join(s.outputs.openFiles(), s.pmi.start()); err != nil {
		return err
	}
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("/dev/null: %w", err)
	}
	defer unix.Close(null)
	s.oom.start()
	return (&starter{s, null, map[int]*readyProgram{}}).startAll()
}

func (s *starter) startAll() error {
	for index := range s.spec.Tasks {
		task := &s.spec.Tasks[index]
		if err := s.start(task); errors.Is(err, unix.EMFILE) {
			return fmt.Errorf("cannot start task %d: %w; a task needs %d descriptors, so raise the hard limit (ulimit -Hn) or run fewer tasks a node",
				task.Rank, err, descriptorsPerTask)
		} else if err != nil {
			return fmt.Errorf("cannot start task %d: %w", task.Rank, err)
		}
	}
	return nil
}

func (s *starter) start(task *Task) error {
	ends, err := s.connect(task)
	defer ends.closeTaskSide(s.null)
	if err != nil {
		return errors.Join(err, s.outputs.follow(ends.outputs))
	}
	program := s.program(task.Program)
	command := s.command(task, program, ends)
	pid, err := s.fork(task, command)
	notices := append(program.notices[:len(program.notices):len(program.notices)], task.Notices...)
	var notRun *process.ExecError
	if errors.As(err, &notRun) {
		notices, err = append(notices, "glaunch: error: "+notRun.Error()), nil
		defer s.reportExit(task, Report{Status: syscall.WaitStatus(notRun.Errno << 8)})
	}
	if len(notices) > 0 && len(ends.outputs) > 0 && task.Error.Kind != Discarded {
		text := strings.ReplaceAll(strings.Join(notices, "\n"), taskenv.PIDPlaceholder, strconv.Itoa(pid))
		s.outputs.insert(ends.outputs[len(ends.outputs)-1], text+"\n")
	}
	return errors.Join(err, s.outputs.follow(ends.outputs))
}

// fork holds the share's lock, so that a signal either finds the task or keeps it from starting.
func (s *starter) fork(task *Task, command process.Command) (int, error) {
	s.mutex.Lock()
	if ending := s.ending; ending != 0 {
		s.mutex.Unlock()
		s.reportExit(task, Report{Status: syscall.WaitStatus(ending)})
		return 0, nil
	}
	defer s.mutex.Unlock()
	var pid int
	var err error
	s.running.Add(1)
	pid, err = s.supervisor.Start(withProlog(command, s.spec.Programs[task.Program].Prolog), func(exit process.Exit) {
		go s.taskEnded(task, &pid, command, exit)
	})
	if err != nil {
		s.running.Done()
		return 0, err
	}
	s.pids[pid] = true
	return pid, nil
}

func (s *starter) program(index int) *readyProgram {
	if program := s.programs[index]; program != nil {
		return program
	}
	program := &readyProgram{Program: s.spec.Programs[index], paths: map[string]string{}}
	if err := unix.Access(program.Dir+"/.", unix.X_OK); err != nil {
		program.notices = []string{fmt.Sprintf("glaunch: error: cannot enter %q on %s (%v), so the task runs in /tmp", program.Dir, s.spec.Node, err)}
		program.Dir = "/tmp"
	}
	program.env = process.NewEnvironment(program.Env, s.spec.Env, []string{pidVariable})
	s.programs[index] = program
	return program
}

const pidVariable = "SLURM_TASK_PID"

func (s *starter) command(task *Task, program *readyProgram, ends *taskEnds) process.Command {
	env := program.env.With(append(task.Env[:len(task.Env):len(task.Env)], ends.env...))
	name := task.Command[0]
	if _, found := program.paths[name]; !found {
		program.paths[name] = process.Look(name, env, program.Dir)
	}
	return process.Command{
		Path: program.paths[name], Args: task.Command, Env: env, Dir: program.Dir, Files: ends.files,
		PIDVariable: pidVariable, CPUs: task.CPUs, Memory: task.Memory, PreferMemory: program.PreferMemory,
		Umask: &s.spec.Umask, Limits: s.spec.Limits, Mark: s.spec.Mark, Terminal: s.hasTerminal(task),
	}
}

func (s *Share) hasTerminal(task *Task) bool { return s.spec.Terminal != nil && task.Rank == 0 }

// taskEnded reads pid under the lock, because a quick task ends before fork has stored it.
func (s *Share) taskEnded(task *Task, pid *int, command process.Command, exit process.Exit) {
	defer s.running.Done()
	s.mutex.Lock()
	delete(s.pids, *pid)
	s.usage.CPUTime += exit.CPUTime
	s.usage.PeakMemoryKB = max(s.usage.PeakMemoryKB, exit.PeakMemoryKB)
	s.lingers = s.lingers || (exit.Status.Signaled() && s.forwarded&(1<<exit.Status.Signal()) != 0)
	killedByOthers := exit.Status.Signaled() && exit.Status.Signal() == unix.SIGKILL && s.ending != unix.SIGKILL
	s.mutex.Unlock()
	s.runEpilog(task, *pid, command)
	s.reportExit(task, Report{Status: exit.Status, OutOfMemory: killedByOthers && s.oom.rose()})
}

func (s *Share) reportExit(task *Task, report Report) {
	s.pmi.exited(task.Rank)
	report.Kind, report.Rank = Exited, task.Rank
	s.report(report)
}
