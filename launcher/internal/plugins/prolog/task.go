package prolog

// This file runs the prologs and epilogs of a task: the site's, and inside them the user's.

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// Mode is the first argument with which a task runs glaunch, to have its prologs run first.
const Mode = "--glaunch-task-prolog"

const (
	epilogLimit     = 5 * time.Second
	siteEpilogLimit = time.Hour
)

// settings are each the site's script and then the user's, by component.
type settings struct {
	Prologs, Epilogs [][2]string
}

// Node is the half that runs beside the tasks.
func Node() node.Plugin {
	return node.Plugin{Name: name, Prepare: func(t *node.Tasks) (*node.Hooks, error) {
		var given settings
		if !t.Settings(name, &given) {
			return nil, nil
		}
		for index := range given.Prologs {
			besideConf(&given.Prologs[index][0])
			besideConf(&given.Epilogs[index][0])
		}
		return &node.Hooks{
			BeforeFork: func(fork *node.Fork) error {
				wrap(&fork.Command, given.Prologs[fork.Task.Component])
				return nil
			},
			OnExit: func(fork *node.Fork, _ *protocol.TaskExit) {
				epilogs := given.Epilogs[fork.Task.Component]
				runEpilog(t, fork, epilogs[1], epilogLimit)
				runEpilog(t, fork, epilogs[0], siteEpilogLimit)
			},
		}, nil
	}}
}

func besideConf(sitesScript *string) {
	if *sitesScript != "" {
		*sitesScript = slurm.Env(os.LookupEnv).BesideConf(*sitesScript)
	}
}

// wrap runs the prologs inside the task, so that they have the task's pid and binding and hold up no other.
func wrap(command *process.Command, prologs [2]string) {
	if prologs != [2]string{} {
		command.Path, command.Args = process.Self, slices.Concat([]string{"glaunch", Mode}, prologs[:], command.Args)
	}
}

// Run is a task's first program. It returns, with the task's status, only if the command does not run.
func Run(prologs, command []string) int {
	supervisor, env := process.NewSupervisor(), os.Environ()
	for _, prolog := range prologs {
		if prolog == "" {
			continue
		}
		said, err := supervisor.Output(process.Command{
			Path: prolog, Args: []string{prolog}, Files: []int{2: 2}, KeepsSession: true, IgnoresHangup: signal.Ignored(unix.SIGHUP),
			Env: process.NewEnvironment(env).With([]string{"SLURM_SCRIPT_CONTEXT=prolog_task"}),
		}, 0)
		if err != nil {
			fmt.Fprintln(os.Stderr, "glaunch: error:", text.Printable(fmt.Sprintf("task prolog %q: %v", prolog, err)))
			if failure, ran := errors.AsType[*process.Failure](err); ran {
				return failure.Status
			}
			return 1
		}
		env = process.NewEnvironment(env, obey(string(said))).With(nil)
	}
	// The parent-death signal belongs to one thread, and only the thread that calls exec survives it.
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	path, errno := process.LookPath(command[0], env, "."), unix.EINVAL
	errors.As(supervisor.Exec(path, command, env), &errno)
	fmt.Fprintln(os.Stderr, "glaunch: error:", text.Printable(process.NewExecError(path, "", errno).Error()))
	return int(errno)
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

func runEpilog(t *node.Tasks, fork *node.Fork, epilog string, limit time.Duration) {
	if epilog == "" || fork.PID == 0 {
		return
	}
	command := fork.Command
	command.Path, command.Args, command.Terminal, command.PIDVariable = epilog, []string{epilog}, false, ""
	command.Files, command.Extra = []int{process.Null, process.Null, process.Null}, nil
	command.Env = process.NewEnvironment(command.Env).With([]string{"SLURM_SCRIPT_CONTEXT=epilog_task", node.PIDVariable + "=" + strconv.Itoa(fork.PID)})
	exit, err := t.Supervisor.Run(command, limit)
	if err == nil && exit.Status != 0 {
		err = &process.Failure{Status: process.ShellStatus(exit.Status)}
	}
	if err != nil {
		t.Warn(fmt.Sprintf("the epilog of task %d failed: %v", fork.Task.Rank, err))
	}
}
