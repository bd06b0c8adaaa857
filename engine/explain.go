package engine

// This file says in words why a plan is as it is.

import (
	"fmt"
	"slices"
)

// Explanation tells a user how a plan came about.
type Explanation struct {
	Reasons  []string
	Mistakes []string
}

// Explain says why the plan that Place made of these requests is as it is, and what in it looks unintended.
func Explain(allocation Allocation, requests []Request, plan Plan) Explanation {
	var explanation Explanation
	for component := range min(len(requests), len(plan.Components)) {
		for _, reason := range reasonsOf(&allocation, requests, plan, component) {
			if len(requests) > 1 {
				reason = fmt.Sprintf("component %d: %s", component, reason)
			}
			explanation.Reasons = append(explanation.Reasons, reason)
		}
	}
	explanation.Mistakes = mistakesOf(&allocation, plan)
	return explanation
}

// An account is one component with what it came to.
type account struct {
	*demand
	result ComponentPlan
	parts  []NodePlan // with this component's tasks only
}

func reasonsOf(job *Allocation, requests []Request, plan Plan, component int) []string {
	step := step{job: job, requests: requests, sharing: plan.Sharing}
	d, err := step.demandOf(component, nil)
	if err != nil {
		step.layout = sharedNodes
		if d, err = step.demandOf(component, nil); err != nil {
			return nil
		}
	}
	a := account{d, plan.Components[component], partsOf(plan, component)}
	if requests[component].Sharing == ExternalLauncher {
		return []string{"one unbound task a node that sees all of the job and holds nothing, because of --external-launcher"}
	}
	reasons := []string{a.whyTasks(), a.whyNodes(), a.whyExact(), a.whySharing()}
	reasons = append(append(reasons, a.whyBindings(plan)...), a.whyGPUs())
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

func partsOf(plan Plan, component int) (parts []NodePlan) {
	for _, part := range plan.Nodes {
		position := func(component int) int {
			index, _ := slices.BinarySearchFunc(part.Tasks, component, func(task Task, c int) int { return task.Component - c })
			return index
		}
		part.Tasks = part.Tasks[position(component):position(component+1)]
		if len(part.Tasks) > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}

// origin completes "because": the option was given, or its variable was inherited.
func (o option) origin() string {
	switch variable := o.count.Variable; variable {
	case "":
		return "of " + o.String()
	case "SLURM_TRES_PER_TASK":
		return variable + " came from the job"
	case "SRUN_CPUS_PER_TASK":
		return fmt.Sprintf("%s=%d is set", variable, o.count.Value)
	default:
		return fmt.Sprintf("%s=%d came from the job", variable, o.count.Value)
	}
}

func (a account) whyTasks() string {
	r, because := a.Request, plural(a.result.Tasks, "task")+", because "
	switch {
	case a.sizing == tasksAsListed:
		return because + "-m arbitrary runs one on each entry of the node list"
	case a.countsTasksByGPUs():
		return because + a.option("ntasks-per-gpu", r.GPUs.TasksPerGPU).origin()
	case a.sizing == tasksThatFit:
		return because + "without -n as many run as fit at " + a.option("cpus-per-task", r.CPUsPerTask).String()
	case r.Tasks.isOwn():
		return ""
	case r.Tasks.Given():
		return because + a.option("ntasks", r.Tasks).origin()
	case r.TasksPerNode.Given():
		return because + a.option("ntasks-per-node", r.TasksPerNode).origin()
	case a.sizing == tasksInAll:
		return because + "-G and --gpus-per-task divide to that"
	case a.tasks > 1:
		return because + "-B gives each node one for each socket, core and thread"
	}
	return because + "without -n each node runs one"
}

func (a account) whyNodes() string {
	nodes := len(a.parts)
	because := plural(nodes, "node") + ", because "
	switch {
	case len(a.job.Nodes) == 1 || a.MinNodes.isOwn() && a.MinNodes.Value == nodes || a.sizing == tasksAsListed:
		return ""
	case a.fewestNodes:
		return because + "a component takes the fewest that fit"
	case a.MinNodes.Variable == packedNodes:
		return because + "packed tasks need no more"
	case nodes == a.named:
		return because + "of -w"
	case a.MinNodes.Value == nodes:
		return because + a.option("nodes", a.MinNodes).origin()
	case nodes == a.result.Tasks && nodes < len(a.candidates):
		return because + "each node needs a task"
	case nodes == a.gpus.total && nodes < len(a.candidates):
		return because + "each node needs one of the GPUs"
	}
	return because + "the step takes as many as it can" + a.filters()
}

func (a account) whyExact() string {
	switch r := a.Request; {
	case !a.result.Exact && a.enforcesLocality():
		return "whole, but kept to the cores near its GPUs, because the job has --gres-flags=enforce-binding"
	case !a.result.Exact && r.Whole:
		return "whole, because of --whole: the step takes all of the job's CPUs on its nodes"
	case !a.result.Exact && r.CPUsPerTask.Given():
		return "whole, because -O stops -c from making it exact: the step takes all of the job's CPUs on its nodes"
	case !a.result.Exact:
		return "whole, because neither -c nor --exact was given: the step takes all of the job's CPUs on its nodes"
	case r.Exact:
		return "exact, because of --exact or --exclusive"
	case r.CPUsPerTask.Given() && !r.Overcommit:
		return "exact, because " + a.option("cpus-per-task", r.CPUsPerTask).origin()
	case r.GPUs.CPUsPerGPU.Given():
		return "exact, because " + a.option("cpus-per-gpu", r.GPUs.CPUsPerGPU).origin()
	}
	return "exact, because the components share nodes"
}

func (a account) whySharing() string {
	if a.Sharing == Overlapping {
		return "on the least used nodes and cores and holding none, because of --overlap"
	}
	return ""
}

func (a account) whyGPUs() string {
	gpus := 0
	for _, part := range a.parts {
		gpus += part.GPUs.Len()
	}
	because := plural(gpus, "GPU") + ", because "
	switch r := a.GPUs; {
	case gpus == 0 && a.gpus.repeats == impliedGPUs && a.jobGPUs() > 0:
		return "no GPUs, because neither the step nor the job asked for any; -G takes some"
	case gpus == 0 || r.isOwn():
		return ""
	case a.gpus.perTask > 0:
		return because + a.option("gpus-per-task", r.PerTask).origin()
	case a.gpus.perNode > 0:
		return because + a.option("gpus-per-node", r.PerNode).origin()
	case r.Total.Given():
		return because + a.option("gpus", r.Total).origin()
	case a.gpus.repeats == everyGPU && !r.TasksPerGPU.Given():
		return because + "a GPU binding without a count takes them all"
	case a.gpus.repeats == impliedGPUs:
		return because + "a step that names none repeats the job's request"
	}
	return because + a.option("ntasks-per-gpu", a.GPUs.TasksPerGPU).origin()
}
