package step

// This file keeps count of how tasks ended, and words it.

import (
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

type taskState uint8

const (
	taskRuns taskState = iota
	taskSucceeded
	taskFailed
)

type exits struct {
	plan    *engine.Plan
	tasks   []taskState
	running int

	outOfMemory   bool
	highestSignal int
	highestCode   int
	settled       *int // the status, once something other than the tasks' ends has decided it

	failures []failure // not reported yet
	silent   bool      // the cause is told, and the deaths that follow from it are no news
	terse    bool      // a failure like the one reported last is no news either
	reported string
}

// failure is a group of tasks that ended the same way.
type failure struct {
	how          string
	outOfMemory  bool
	nodes, ranks []int
}

func newExits(plan *engine.Plan, caller *Caller) exits {
	reduce, _ := strconv.Atoi(caller.Getenv("SLURM_SRUN_REDUCE_TASK_EXIT_MSG"))
	return exits{plan: plan, tasks: make([]taskState, plan.Tasks), running: plan.Tasks, terse: reduce != 0}
}

// add notes a task's end, and tells whether it is the first failure that waits to be reported.
func (e *exits) add(part int, exit protocol.TaskExit) (first bool) {
	e.running--
	how := exit.Failure()
	if how == "" {
		e.tasks[exit.Rank] = taskSucceeded
		return false
	}
	e.tasks[exit.Rank] = taskFailed
	e.weigh(exit)
	if e.silent || (e.terse && how == e.reported) {
		return false
	}
	first = len(e.failures) == 0
	at := slices.IndexFunc(e.failures, func(group failure) bool { return group.how == how })
	if at < 0 {
		at, e.failures = len(e.failures), append(e.failures, failure{how: how, outOfMemory: exit.OutOfMemory})
	}
	group := &e.failures[at]
	group.nodes, group.ranks = append(group.nodes, part), append(group.ranks, exit.Rank)
	return first
}

func (e *exits) weigh(exit protocol.TaskExit) {
	switch {
	case exit.OutOfMemory:
		e.outOfMemory = true
	case exit.Status.Signaled():
		e.highestSignal = max(e.highestSignal, int(exit.Status.Signal()))
	default:
		e.highestCode = max(e.highestCode, exit.Status.ExitStatus())
	}
}

// lose fails the tasks that were running on a node, and returns their ranks.
func (e *exits) lose(part int) (ranks []int) {
	for _, task := range e.plan.Nodes[part].Tasks {
		if e.tasks[task.Rank] == taskRuns {
			e.tasks[task.Rank], ranks = taskFailed, append(ranks, task.Rank)
			e.running--
		}
	}
	e.highestCode = max(e.highestCode, 1)
	return ranks
}

func (e *exits) settle(status int) {
	if e.settled == nil {
		e.settled = &status
	}
}

// status follows srun's order: out of memory, then any signal, then the highest exit code.
func (e *exits) status() int {
	switch {
	case e.settled != nil:
		return *e.settled
	case e.outOfMemory:
		return 1
	case e.highestSignal > 0:
		return 128 + e.highestSignal
	}
	return e.highestCode
}

// ending is what the tasks' own ends say of the step.
func (e *exits) ending() protocol.Ending {
	switch {
	case e.outOfMemory:
		return protocol.OutOfMemory
	case e.highestSignal > 0 && e.status() == 128+e.highestSignal:
		return protocol.Signalled
	}
	return ""
}

func (e *exits) takeFailures(step string) (lines []string) {
	for _, group := range e.failures {
		slices.Sort(group.nodes)
		slices.Sort(group.ranks)
		var hosts []string
		for _, part := range slices.Compact(group.nodes) {
			hosts = append(hosts, e.plan.Nodes[part].Node)
		}
		if group.outOfMemory {
			lines = append(lines, "Detected "+text.Count(len(group.ranks), "oom_kill event")+" in StepId="+step)
		}
		lines = append(lines, hostlist.Compress(hosts)+": "+taskList(group.ranks)+": "+group.how)
		e.reported = group.how
	}
	e.failures = nil
	return lines
}

func (e *exits) states() (lines []string) {
	for state, word := range []string{taskRuns: "running", taskSucceeded: "exited", taskFailed: "exited abnormally"} {
		var ranks []int
		for rank, found := range e.tasks {
			if found == taskState(state) {
				ranks = append(ranks, rank)
			}
		}
		if len(ranks) > 0 {
			lines = append(lines, taskList(ranks)+": "+word)
		}
	}
	return lines
}

// taskList words rising ranks as "task 3" or "tasks 0-2,5".
func taskList(ranks []int) string {
	if len(ranks) == 1 {
		return "task " + strconv.Itoa(ranks[0])
	}
	return "tasks " + text.Runs(ranks)
}
