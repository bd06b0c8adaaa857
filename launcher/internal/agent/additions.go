package agent

// This file gives tasks the variables that Slurm and the site's plugins add to a step on this node.

import (
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
)

// additions are the settings that the agents' step has here, and that srun was not given.
type additions struct {
	slurms []string // these win, as they do under srun
	others []string // for a task that lacks them: the launcher drops the caller's where a plugin would replace it
}

func findAdditions(given, own []string) (found additions) {
	for _, setting := range own {
		switch name, _, _ := strings.Cut(setting, "="); {
		case slices.Contains(given, setting), slurm.DescribesAStep(name), slurm.IsPreset(name):
		case strings.HasPrefix(name, "SLURM"):
			found.slurms = append(found.slurms, setting)
		default:
			found.others = append(found.others, setting)
		}
	}
	return found
}

// dropPrologs takes out what the site's TaskProlog gave the agent, since it runs for each task and may
// give that something else. Only running it once more, as Slurm did, tells its exports from a plugin's.
func (a *additions) dropPrologs(supervisor *process.Supervisor, prolog string, given []string) {
	isAdded := func(setting string) bool { return slices.Contains(a.others, setting) }
	env := process.NewEnvironment(given, slices.DeleteFunc(os.Environ(), isAdded)).With([]string{"SLURM_SCRIPT_CONTEXT=prolog_task"})
	said, _ := supervisor.Output(process.Command{Path: prolog, Args: []string{prolog}, Env: env}, time.Minute) // if it fails, it fails the tasks too
	for line := range strings.Lines(string(said)) {
		if rest, exports := strings.CutPrefix(strings.TrimSpace(line), "export "); exports {
			name, _, _ := strings.Cut(rest, "=")
			isIt := func(setting string) bool { return strings.HasPrefix(setting, strings.TrimSpace(name)+"=") }
			a.slurms, a.others = slices.DeleteFunc(a.slurms, isIt), slices.DeleteFunc(a.others, isIt)
		}
	}
}

// apply appends to a caller's variables.
func (a additions) apply(env []string) []string {
	for _, setting := range a.others {
		name, _, _ := strings.Cut(setting, "=")
		if _, set := process.Getenv(env, name); !set {
			env = append(env, setting)
		}
	}
	return append(env, a.slurms...)
}

// withUsableTMPDIR makes the folder that the caller's TMPDIR names, as Slurm's daemon would.
func withUsableTMPDIR(env []string) []string {
	dir, _ := process.Getenv(env, "TMPDIR")
	if !strings.HasPrefix(dir, "/") || os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK|unix.X_OK) == nil {
		return env
	}
	return append(env, "TMPDIR=/tmp")
}
