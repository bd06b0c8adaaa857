package node

// This file runs --task-prolog and --task-epilog.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
)

// PrologMode is the first argument with which a task runs glaunch, to have its prolog run first.
const PrologMode = "--glaunch-task-prolog"

const epilogLimit = 5 * time.Second

// withProlog runs the prolog inside the task, so that it has the task's pid and binding and holds up no other.
func withProlog(command process.Command, prolog string) process.Command {
	if prolog != "" {
		command.Path, command.Args = process.Self, slices.Concat([]string{"glaunch", PrologMode, prolog}, command.Args)
	}
	return command
}

// RunProlog is a task's first program. It returns, with the task's status, only if the command does not run.
func RunProlog(prolog string, command []string) int {
	script := &exec.Cmd{Path: prolog, Args: []string{prolog}, Stderr: os.Stderr, WaitDelay: time.Second}
	script.Env = append(os.Environ(), "SLURM_SCRIPT_CONTEXT=prolog_task")
	said, err := script.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		fmt.Fprintf(os.Stderr, "glaunch: error: task prolog %q: %v\n", prolog, err)
		if script.ProcessState == nil {
			return 1
		}
		return process.ShellStatus(script.ProcessState.Sys().(syscall.WaitStatus))
	}
	env := process.NewEnvironment(os.Environ(), obey(string(said))).With(nil)
	// The parent-death signal belongs to one thread, and only the thread that calls exec survives it.
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	notRun := &process.ExecError{Path: process.Look(command[0], env, "."), Errno: unix.EINVAL}
	errors.As(syscall.Exec(notRun.Path, command, env), &notRun.Errno)
	fmt.Fprintln(os.Stderr, "glaunch: error:", notRun)
	return int(notRun.Errno)
}

// obey prints what a prolog asked to print, and returns its changes to the variables.
func obey(said string) (changes []string) {
	for line := range strings.Lines(said) {
		verb, rest, _ := strings.Cut(strings.TrimLeft(strings.TrimRight(line, "\r\n"), " \t"), " ")
		name, value, assigns := strings.Cut(rest, "=")
		switch {
		case verb == "print":
			fmt.Println(rest)
		case verb == "export" && assigns:
			changes = append(changes, strings.TrimSpace(name)+"="+value)
		case verb == "unset" && !assigns:
			changes = append(changes, strings.TrimSpace(name))
		}
	}
	return changes
}

func (s *Share) runEpilog(task *Task, pid int, command process.Command) {
	epilog := s.spec.Programs[task.Program].Epilog
	if epilog == "" {
		return
	}
	command.Path, command.Args, command.Terminal, command.PIDVariable = epilog, []string{epilog}, false, ""
	command.Env = process.NewEnvironment(command.Env).With([]string{"SLURM_SCRIPT_CONTEXT=epilog_task", pidVariable + "=" + strconv.Itoa(pid)})
	if err := s.runSilently(command); err != nil {
		s.report(Report{Kind: Warning, Reason: fmt.Sprintf("%s: the epilog of task %d failed: %v", s.spec.Node, task.Rank, err)})
	}
}

func (s *Share) runSilently(command process.Command) error {
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)
	command.Files = []int{null, null, null}
	exit, err := s.supervisor.Run(command, epilogLimit)
	if err == nil && exit.Status != 0 {
		return fmt.Errorf("status %d", process.ShellStatus(exit.Status))
	}
	return err
}
