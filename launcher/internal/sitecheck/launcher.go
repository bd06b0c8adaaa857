package sitecheck

// This file runs one step through one launcher.

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	stepPatience = 3 * time.Minute
	// lowerLimits leaves alone a limit that is lower already.
	lowerLimits = `{ ulimit -S -n 250; ulimit -S -l 32; ulimit -S -s 4096; ulimit -S -t 3600; umask 027; } 2>/dev/null; exec "$@"`
)

// caller is the surroundings that both launchers start in.
type caller struct {
	environ []string
	options []string
}

// callerOf drops the variables that would send the tasks' output elsewhere. In a shell
// that srun started, it also drops that step's binding, and asks to overlap, since that step holds the job's CPUs.
func callerOf(environ []string) caller {
	c := caller{options: []string{"--immediate=60", "--input=none"}}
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

func (c caller) launcher(path string) launcher { return launcher{c, path} }

type outcome struct {
	output, messages string
	failure          string // one line, or "" after success
}

func (l launcher) run(ctx context.Context, t trial, command []string) outcome {
	args := slices.Concat([]string{l.path}, l.options, t.options, command)
	if t.lowerLimits {
		args = append([]string{"/bin/sh", "-c", lowerLimits, "sh"}, args...)
	}
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	var stdout, stderr strings.Builder
	step := exec.CommandContext(ctx, args[0], args[1:]...)
	step.Env, step.Stdout, step.Stderr = l.environ, &stdout, &stderr
	step.Cancel = func() error { return step.Process.Signal(syscall.SIGTERM) } // so that it ends its tasks
	step.WaitDelay = 10 * time.Second
	err := step.Run()
	result := outcome{output: stdout.String(), messages: stderr.String()}
	if ctx.Err() != nil {
		result.failure = "the step did not end within " + stepPatience.String()
	} else if err != nil {
		result.failure = cmp.Or(firstError(result.messages), err.Error())
	}
	return result
}

// firstError skips the warnings that may come before it.
func firstError(messages string) string {
	if _, rest, found := strings.Cut(messages, "error: "); found {
		messages = rest
	}
	line, _, _ := strings.Cut(strings.TrimSpace(messages), "\n")
	return line
}
