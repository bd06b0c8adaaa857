package slurm

// This file finds the real srun, and knows its variables and its messages.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/gpu"
	"glaunch/launcher/internal/sys/process"
)

const (
	srunVariable = "GLAUNCH_SRUN"
	// WrapperProbe is a variable on which glaunch only prints that name.
	WrapperProbe = "GLAUNCH_WRAPPER_PROBE"
)

// FindSrun returns the first srun on PATH that is not glaunch under that name, or else the one beside scontrol.
func FindSrun(env Env) (string, error) {
	if named := env.Get(srunVariable); named != "" {
		if !isRealSrun(named) {
			return "", errors.New(srunVariable + " is " + strconv.Quote(named) + ", which is not Slurm's srun; give that program's path, or unset it")
		}
		return filepath.Abs(named)
	}
	folders := filepath.SplitList(env.Get("PATH"))
	for _, folder := range folders {
		if scontrol, err := filepath.EvalSymlinks(filepath.Join(folder, "scontrol")); err == nil {
			folders = append(folders, filepath.Dir(scontrol))
		}
	}
	for _, folder := range folders {
		if path := filepath.Join(folder, "srun"); filepath.IsAbs(path) && isRealSrun(path) {
			return path, nil
		}
	}
	return "", errors.New("there is no real srun on PATH; add Slurm's folder, or set " + srunVariable)
}

func isRealSrun(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil && !isGlaunch(path)
}

// AgentEnvironment keeps only what srun and the agents need. The script's requests could shrink the agents' step, and its
// secrets would sit on every node. It also keeps one task that runs out of memory from taking the step with it.
func AgentEnvironment(environ []string, leader string) []string {
	kept := slices.DeleteFunc(slices.Clone(environ), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return !identifiesTheJob(name) && !isNeededByAgents(name)
	})
	return process.NewEnvironment(kept, gpu.Placeholders()).With([]string{"SLURM_JOB_ID=" + leader, "SLURM_JOBID=" + leader, "SLURM_OOM_KILL_STEP=0"})
}

// isNeededByAgents includes what srun itself, a site's wrapper of it, and the libraries that glaunch loads rely on.
func isNeededByAgents(name string) bool {
	return strings.HasPrefix(name, "GLAUNCH_") || slices.Contains([]string{
		"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "KRB5CCNAME", "XDG_STATE_HOME",
		"CUDA_DEVICE_ORDER", "ZE_FLAT_DEVICE_HIERARCHY",
	}, name)
}

func shapesAStep(name string) bool {
	return hasAnyPrefix(name, "SLURM", "_SLURM", "SRUN_", "PMI_", "PMIX_")
}

func identifiesTheJob(name string) bool {
	return hasAnyPrefix(name, "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST", "SLURM_HET_SIZE", "SLURM_NODE_ALIASES",
		"SLURM_CONF", "SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_STEPMGR", "SLURM_JWT", "SLURM_SACK")
}

func withoutPrefixes(environ []string, prefixes ...string) []string {
	return slices.DeleteFunc(environ, func(setting string) bool { return hasAnyPrefix(setting, prefixes...) })
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// FailedNodes reads "srun: error: n[2-3]: tasks 1-2: Exited with exit code 2".
func FailedNodes(line string) []string {
	rest, isError := strings.CutPrefix(line, "srun: error: ")
	list, _, isOfTasks := strings.Cut(rest, ": task")
	if !isError || !isOfTasks {
		return nil
	}
	nodes, _ := hostlist.Expand(list)
	return nodes
}

// SaysCancelled tells whether a line of srun's output reports that its step was cancelled.
// The node's "*** STEP 7.0 ON n1 CANCELLED AT ..." comes first, but is often lost with the tasks, and never sent for scancel -s KILL.
func SaysCancelled(line string) bool {
	if _, rest, found := strings.Cut(line, "*** STEP "); found {
		_, cause, _ := strings.Cut(rest, " DUE ")
		return strings.Contains(rest, " CANCELLED ") && (cause == "" || strings.Contains(cause, "SIGNAL"))
	}
	return strings.Contains(line, "Job step aborted") || strings.Contains(line, "Force Terminated StepId=")
}

// isGlaunch also knows a copy, another release, and a wrapper that ends in glaunch.
func isGlaunch(path string) bool {
	self, _ := os.Stat(process.Self)
	if info, _ := os.Stat(path); os.SameFile(self, info) {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	if !bytes.HasPrefix(start, []byte("\x7fELF")) {
		return bytes.Contains(start, []byte(`glaunch "$@"`)) || leadsToGlaunch(path)
	}
	target, _ := filepath.EvalSymlinks(path)
	amongSlurms := unix.Access(filepath.Join(filepath.Dir(target), "scontrol"), unix.X_OK) == nil
	return isBuiltFromGlaunch(path) || !amongSlurms && leadsToGlaunch(path)
}

// leadsToGlaunch asks a wrapper for its version, since its text need not show what it calls.
func leadsToGlaunch(path string) bool {
	limit, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	wrapper := exec.CommandContext(limit, path, "--version")
	wrapper.Env, wrapper.WaitDelay = append(os.Environ(), WrapperProbe+"=1"), time.Second
	said, _ := wrapper.CombinedOutput() // a Supervisor may take the status first
	return bytes.Contains(said, []byte(WrapperProbe))
}

// isBuiltFromGlaunch looks for the line in which Go names a program's module. debug/buildinfo would slow every start.
func isBuiltFromGlaunch(path string) bool {
	program, _ := os.ReadFile(path) // one that cannot be read is asked
	return bytes.Contains(program, []byte("\nmod\tglaunch\t"))
}

// DescribesAStep tells the variables that srun sets from one step's own options, layout and connections.
// What the agents' step has in them is of no use to any other. Its GRES other than GPUs are the job's, which most steps repeat.
func DescribesAStep(name string) bool {
	if rest, isSlurms := strings.CutPrefix(name, "SLURM_"); isSlurms {
		return rest != "STEP_NICS" && hasAnyPrefix(rest, "CPU_BIND", "MEM_", "SRUN_", "PTY_", "PMI", "MPI_", "TRES_", "GPU", "CPUS_", "NTASKS", "HET_", "PACK_",
			"JOB_NODELIST", "JOB_NUM_NODES", "JOB_CPUS_PER_NODE", "JOB_ID", "RLIMIT_", "DIST", "STEP_") || slices.Contains([]string{
			"STEPID", "PROCID", "LOCALID", "NODEID", "NODELIST", "NNODES", "NPROCS", "GTIDS", "TASK_PID", "TASKS_PER_NODE", "THREADS_PER_CORE",
			"JOBID", "JOB_NAME", "JOB_GPUS", "LAUNCH_NODE_IPADDR", "UMASK", "OVERLAP", "WHOLE", "EXACT", "NO_KILL", "OOM_KILL_STEP", "KILL_BAD_EXIT",
			"EXPORT_ENV", "SCRIPT_CONTEXT", "PROPAGATE", "SUBMIT_DIR", "SUBMIT_HOST", "WAIT", "GRES", "PRIO_PROCESS", "JOB_END_TIME",
		}, rest)
	}
	return shapesAStep(name) || slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name)
}
