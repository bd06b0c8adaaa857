package sitecheck

// This file runs one step through one launcher.

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

const stepPatience = 3 * time.Minute

// caller is the surroundings that both launchers start in.
type caller struct {
	supervisor *process.Supervisor
	environ    []string
	options    []string
}

// callerOf drops the variables that would send the tasks' output elsewhere. In a shell
// that srun started, it also drops that step's binding, and asks to overlap, since that step holds the job's CPUs.
func callerOf(supervisor *process.Supervisor, environ []string) caller {
	c := caller{supervisor: supervisor, options: []string{"--immediate=60", "--input=none"}}
	dropped := []string{"SLURM_LABELIO=", "SLURM_STDOUTMODE=", "SLURM_STDERRMODE=", "SRUN_OUTPUT=", "SRUN_ERROR="}
	if slices.ContainsFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, "SLURM_STEP_ID=") }) {
		dropped = append(dropped, "SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_DISTRIBUTION=", "SLURM_PTY_")
		c.options = append(c.options, "--overlap")
	}
	c.environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return hasAnyPrefix(entry, dropped) })
	return c
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

type launcher struct {
	caller
	path string
}

type outcome struct {
	output, messages string
	failure          string // one line, or "" after success
}

func (l launcher) run(t trial, program []string) outcome {
	stderr, err := process.MemoryFile(nil)
	if err != nil {
		return outcome{failure: err.Error()}
	}
	defer stderr.Close()
	command := process.Command{
		Path: l.path, Args: slices.Concat([]string{l.path}, l.options, t.options, program), Env: l.environ,
		Files: []int{2: int(stderr.Fd())},
	}
	if t.lowerLimits {
		l.lowerLimits(&command)
	}
	output, err := l.supervisor.Output(command, stepPatience)
	messages, _ := io.ReadAll(io.NewSectionReader(stderr, 0, 1<<20)) // memory does not fail
	result := outcome{output: string(output), messages: string(messages)}
	if errors.Is(err, process.ErrTimeLimit) {
		result.failure = "the step did not end within " + stepPatience.String()
	} else if err != nil {
		result.failure = cmp.Or(firstError(result.messages), err.Error())
	}
	return result
}

func (c caller) lowerLimits(command *process.Command) {
	ceilings := map[int]uint64{unix.RLIMIT_NOFILE: 250, unix.RLIMIT_MEMLOCK: 32 << 10, unix.RLIMIT_STACK: 4 << 20, unix.RLIMIT_CPU: 3600}
	for _, limit := range c.supervisor.CallerLimits(slices.Collect(maps.Keys(ceilings))) {
		command.Limits = append(command.Limits, process.Limit{Resource: limit.Resource, Soft: min(limit.Soft, ceilings[limit.Resource])})
	}
	command.Umask = new(0o027)
}

// firstError skips the warnings that may come before it.
func firstError(messages string) string {
	if _, rest, found := strings.Cut(messages, "error: "); found {
		messages = rest
	}
	line, _, _ := strings.Cut(strings.TrimSpace(messages), "\n")
	return line
}
