package engine

// This file says in words why each node bound its tasks as it did.

import "fmt"

// whyBindings has a sentence for each way in which nodes decided, and names them if they differ.
func (a account) whyBindings(plan Plan) []string {
	const mostWays = 4
	var reasons []string
	nodesOf := map[string][]string{}
	for _, part := range a.parts {
		reason := a.whyBinding(part, len(plan.Components))
		if nodesOf[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodesOf[reason] = append(nodesOf[reason], part.Node)
	}
	if len(reasons) > 1 {
		for index, reason := range reasons {
			reasons[index] = "on " + shortList(nodesOf[reason]) + ": " + reason
		}
	}
	return reasons[:min(len(reasons), mostWays)]
}

func (a account) whyBinding(part NodePlan, components int) string {
	asked, cause := a.bindingAndCause()
	switch {
	case a.isUnconfined():
		return "free to run on all of the job's CPUs, because the site's TaskPlugin sets no affinity"
	case asked == BindAuto:
		return "an equal share for each rank, as local as the counts allow, because of --cpu-bind=auto"
	case asked == BindUnnamed && components > 1 && part.Binding == BindCPUList:
		return "kept to its own cores, because it shares the node with another component"
	case asked == BindUnnamed:
		return a.whyAutomatic(part)
	case asked != BindNone && part.Binding == BindNone:
		return "unbound, because there are more tasks than CPUs"
	case asked != BindThreads && part.Binding == BindThreads:
		return "bound to threads, because whole cores would leave some ranks fewer CPUs than they asked for"
	}
	return describeBinding(asked) + ", because of " + cause
}

func (a account) whyAutomatic(part NodePlan) string {
	machine, tasks := a.job.Nodes[part.Index].Machine, len(part.Tasks)
	cores, threads := 0, 0
	for _, core := range machine.Cores {
		if owned := core.CPUs.Common(part.CPUs); owned > 0 {
			cores, threads = cores+1, threads+min(owned, a.threadsOn(&a.job.Nodes[part.Index]))
		}
	}
	sockets := socketDomains(machine).wholeIn(part.CPUs)
	each := max(a.cpusPerTask, part.GPUs.Len()*a.GPUs.CPUsPerGPU.Value/tasks)
	because := describeBinding(part.Binding) + ", because " + tasksMatch(tasks, each)
	switch tasks * each {
	case sockets:
		return because + plural(sockets, "socket")
	case cores:
		return because + plural(cores, "core")
	case threads, part.CPUs.Len():
		return because + plural(tasks*each, "thread")
	}
	because += noneOf(sockets, cores, threads)
	if part.Binding != BindNone {
		because += ", and the site falls back on this"
	}
	return because
}

func tasksMatch(tasks, cpusEach int) string {
	text := plural(tasks, "task")
	if cpusEach > 1 {
		text += " of " + plural(cpusEach, "CPU")
	}
	if tasks == 1 {
		return text + " matches "
	}
	return text + " match "
}

func noneOf(sockets, cores, threads int) string {
	switch {
	case sockets > 0 && threads > cores:
		return fmt.Sprintf("neither %s nor %s nor %s", plural(sockets, "socket"), plural(cores, "core"), plural(threads, "thread"))
	case sockets > 0:
		return fmt.Sprintf("neither %s nor %s", plural(sockets, "socket"), plural(cores, "core"))
	case threads > cores:
		return fmt.Sprintf("neither %s nor %s", plural(cores, "core"), plural(threads, "thread"))
	}
	return "neither whole sockets nor " + plural(cores, "core")
}

func describeBinding(mode CPUBindMode) string {
	switch mode {
	case BindThreads:
		return "bound to threads"
	case BindCores:
		return "bound to cores"
	case BindSockets:
		return "bound to sockets"
	case BindNUMA, BindNUMAByRank:
		return "bound to NUMA nodes"
	case BindCPUList, BindNUMAList:
		return "bound as listed"
	}
	return "unbound"
}
