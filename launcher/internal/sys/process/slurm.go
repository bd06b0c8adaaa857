package process

// This file finds the tasks that Slurm has forked. They have no process tag, so they are known by their environment.

import (
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	slurmBit StepKey = 1 << 63
	// keyVariable has a name that srun passes on whatever --export says.
	keyVariable = "SLURM_GLAUNCH_STEP"
)

// InSlurm turns a key into that of a step whose tasks Slurm forks.
func (k StepKey) InSlurm() StepKey { return k | slurmBit }

// IsSlurms tells whether Slurm forks the step's tasks.
func (k StepKey) IsSlurms() bool { return k&slurmBit != 0 }

// SlurmKey is the key of a step that glaunch had no part in.
func SlurmKey(job, step string) StepKey {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(job + "." + step))
	return StepKey(hash.Sum64() % groupBit).InSlurm()
}

// Variable is the setting that gives srun's tasks the key. It names their jobs, since a job that they submit inherits it.
func (k StepKey) Variable(jobs []string) string {
	return keyVariable + "=" + strconv.FormatUint(uint64(k), 10) + "," + strings.Join(jobs, ",")
}

func givenKey(getenv func(string) string) StepKey {
	fields := strings.Split(getenv(keyVariable), ",")
	if !slices.Contains(fields[1:], getenv("SLURM_JOB_ID")) {
		return 0
	}
	key, _ := strconv.ParseUint(fields[0], 10, 64) // anything else is no key
	return StepKey(key)
}

// slurmTask reads a process that is itself a task. node is empty for any.
func slurmTask(pid int, node string) (task Process, found bool) {
	tag, err := tagOf(pid)
	if tag != 0 || err != nil {
		return task, false
	}
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // a process that has ended has none
	settings := strings.Split(string(environ), "\x00")
	getenv := func(name string) string {
		value, _ := Getenv(settings, name)
		return value
	}
	if getenv("SLURM_TASK_PID") != strconv.Itoa(pid) || node != "" && getenv("SLURMD_NODENAME") != node {
		return task, false
	}
	task, found = read(pid)
	task.Rank, _ = strconv.Atoi(getenv("SLURM_PROCID"))
	task.Step = givenKey(getenv)
	if task.Step == 0 {
		task.Step = SlurmKey(getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"))
	}
	return task, found
}

// SlurmCensus is Scan for steps of Slurm's: their tasks on a node, or on any, with all descendants.
func SlurmCensus(node string, wanted func(step StepKey, rank int) bool) ([]Process, error) {
	pids, err := allPIDs()
	var tasks []Process
	for _, pid := range pids {
		task, found := slurmTask(pid, node)
		if found && wanted(task.Step, task.Rank) {
			tasks = append(tasks, task)
		}
	}
	return withDescendants(tasks), err
}

// SlurmIsPreparing tells whether a step daemon of the job has children here, and no task among them. A container may be on its way.
func SlurmIsPreparing(job string) bool {
	pids, _ := allPIDs() // without /proc there is nothing to wait for
	children := map[int][]int{}
	for _, pid := range pids {
		process, _ := read(pid)
		children[process.Parent] = append(children[process.Parent], pid)
	}
	isTask := func(pid int) bool {
		_, found := slurmTask(pid, "")
		return found
	}
	for parent, own := range children {
		title, _ := os.ReadFile("/proc/" + strconv.Itoa(parent) + "/cmdline")
		step, isDaemon := strings.CutPrefix(unix.ByteSliceToString(title), "slurmstepd: ["+job+".")
		if isDaemon && strings.IndexAny(step, "0123456789") == 0 && !slices.ContainsFunc(own, isTask) {
			return true
		}
	}
	return false
}
