package engine

// This file says why a step fits no choice of nodes, with what it asked for and what the job has.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A shortage is worded only when someone reads it, because most end as ErrBusy.
type shortage struct{ *demand }

// worded returns an error that no longer depends on the step's state.
func worded(err error) error { return errors.New(err.Error()) }

func (s *shortage) Error() string {
	best := s.bestOffers()
	for _, o := range best {
		if !s.isUsable(o) {
			return s.describe([]offer{o}, s.leastTasks(o.node), o.limiter, best)
		}
	}
	tasks, limiter := 0, best[0].limiter
	for _, o := range best {
		tasks += o.limit
		if limiter == byTasksPerNode {
			limiter = o.limiter
		}
	}
	if tasks < s.tasksInAll() {
		return s.describe(best, s.tasksInAll(), limiter, best)
	}
	return s.describeTotalGPUs(best)
}

// bestOffers are the nodes that come closest: the named ones and the largest others.
func (s *shortage) bestOffers() []offer {
	offers := make([]offer, len(s.candidates))
	for index, node := range s.candidates {
		offers[index] = s.offerOf(node, s.loadOn(node))
	}
	rank := func(o offer) int {
		if s.isNamed(o.node) {
			return unlimited
		}
		return o.limit
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.gpus, a.gpus)) })
	count := s.minNodes
	for count < s.maxNodes && s.isUsable(offers[count]) {
		count++
	}
	return offers[:count]
}

// describe blames one resource for the offers not taking so many tasks.
func (s *shortage) describe(offers []offer, tasks int, limiter resource, best []offer) string {
	if s.maxNodes == 1 {
		tasks = max(tasks, s.tasksInAll())
	}
	node := &s.job.Nodes[offers[0].node]
	gpus := max(s.leastGPUs(node, tasks), s.gpus.perTask*tasks)
	switch {
	case limiter == byCPUList:
		return s.describeCPUList(node)
	case limiter == byMemory:
		return s.describeMemory(offers, tasks, gpus)
	case limiter == byGPUs || s.sizing == tasksOnEachGPU && gpus == 0:
		return s.describeGPUs(offers, max(gpus, 1))
	case limiter == byCPUsPerGPU:
		return s.lacks(plural(gpus*s.GPUs.CPUsPerGPU.Value, "CPU"), s.cpusOf(offers), offers) + "; lower --cpus-per-gpu or ask for fewer GPUs"
	case s.maxNodes > 1 && !s.isUsable(offers[0]):
		return s.describeSmallNode(offers, tasks, len(best))
	}
	return s.describeCPUs(offers, tasks)
}

func (s *shortage) lacks(needed string, has int, offers []offer) string {
	return fmt.Sprintf("%s needs %s, but %s has %d on %s", s.spelled(), needed, s.job.Name, has, s.namesOf(offers))
}

func (s *shortage) describeCPUs(offers []offer, tasks int) string {
	needed, cpus, room := tasks*s.cpusPerTask, s.cpusOf(offers), 0
	if needed > cpus {
		return s.lacks(plural(needed, "CPU"), cpus, offers) + s.countingNote() + "; lower " + s.countsToLower() + ", or add -O to share CPUs"
	}
	for _, o := range offers {
		room += o.limit
	}
	return s.lacks("room for "+plural(tasks, "task"), room, offers) + s.countingNote() +
		"; lower " + s.countsToLower() + ", raise the limits on tasks, or add -O to share CPUs"
}

// describeSmallNode covers a node that lacks the CPUs for the least that it must take.
func (s *shortage) describeSmallNode(node []offer, tasks, nodes int) string {
	where, counts := " on one node", s.countsToLower()
	if nodes > 1 {
		where = " on each of " + plural(nodes, "node")
	}
	if s.sizing == tasksInAll {
		counts = "-c"
	}
	return s.lacks(plural(tasks*s.cpusPerTask, "CPU")+where, s.cpusOf(node), node) + s.countingNote() +
		"; lower " + counts + ", or add -O to share CPUs"
}

// countsToLower names the options that the step's need for CPUs comes from.
func (s *shortage) countsToLower() string {
	switch {
	case s.countsTasksByGPUs():
		return "--ntasks-per-gpu or -c"
	case s.sizing == tasksOnEach && s.TasksPerNode.Given():
		return "--ntasks-per-node or -c"
	case s.sizing == tasksOnEach && s.tasks > 1:
		return "-B or -c"
	case s.sizing == tasksThatFit:
		return "-c"
	}
	return "-n or -c"
}

func (s *shortage) countingNote() string {
	switch {
	case s.layout == sharedNodes && s.loads != nil:
		return " beside the step's other components"
	case s.enforcesLocality():
		return " near its GPUs"
	case s.countsCores():
		return ", counting a core as one CPU"
	case s.threads != unlimited:
		return ", counting " + plural(s.threads, "thread") + " a core"
	}
	return ""
}

func (s *shortage) countsCores() bool {
	machine := s.job.Nodes[s.candidates[0]].Machine
	return machine != nil && machine.CoresAreCPUs
}

func (s *shortage) describeCPUList(node *Node) string {
	entry, foreign := s.foreignEntry(node)
	switch {
	case !foreign:
		return "--cpu-bind names CPUs that an earlier component has taken on " + node.Name + "; give each component its own"
	case entry.Empty():
		return "--cpu-bind has a mask with no CPU; set at least one bit in each"
	}
	return fmt.Sprintf("--cpu-bind names CPU %s, but %s has CPUs %s on %s; name only those",
		entry.Without(node.CPUs), s.job.Name, node.CPUs, node.Name)
}

func (s *shortage) describeMemory(offers []offer, tasks, gpus int) string {
	cpus, has := max(tasks*s.cpusPerTask, gpus*s.GPUs.CPUsPerGPU.Value), int64(0)
	for _, o := range offers {
		has += s.job.Nodes[o.node].MemoryMB - s.loadOn(o.node).memoryMB
	}
	if !s.exact {
		cpus = s.cpusOf(offers)
	}
	needed, way := fmt.Sprintf("%s needs %d MB on each node", asTyped(s.Spellings, "mem", "--mem"), s.Memory.PerNodeMB), "lower it"
	switch {
	case s.Memory.PerNodeMB > 0:
	case s.Memory.PerCPUMB > 0:
		needed = fmt.Sprintf("%s needs %d MB for each of %s", asTyped(s.Spellings, "mem-per-cpu", "--mem-per-cpu"), s.Memory.PerCPUMB, plural(cpus, "CPU"))
		way = "lower it, or take fewer CPUs with -n and -c"
	default:
		needed = fmt.Sprintf("%s needs %d MB for each of %s", asTyped(s.Spellings, "mem-per-gpu", "--mem-per-gpu"), s.Memory.PerGPUMB, plural(gpus, "GPU"))
	}
	return fmt.Sprintf("%s, but %s has %d MB on %s; %s", needed, s.job.Name, has, s.namesOf(offers), way)
}

func (s *shortage) describeGPUs(offers []offer, needed int) string {
	has, wanted := s.gpusOf(offers), plural(needed, "GPU")
	if s.GPUs.Type != "" {
		return s.lacks(fmt.Sprintf("%s of type %.64q", wanted, s.GPUs.Type), has, offers) + "; ask for fewer, or drop the type"
	}
	return s.lacks(wanted, has, offers) + "; ask for fewer GPUs, or give the job more"
}

// describeTotalGPUs covers a total that the nodes lack, or lack the CPUs or memory for.
func (s *shortage) describeTotalGPUs(best []offer) string {
	total := s.totalGPUs(best)
	switch {
	case s.gpusOf(best) < total:
		return s.describeGPUs(best, total)
	case s.sizing == tasksOnEachGPU && s.cpusOf(best) < total*s.gpus.tasksPerGPU*s.cpusPerTask:
		return s.describeCPUs(best, total*s.gpus.tasksPerGPU)
	case s.cpusOf(best) < total*s.GPUs.CPUsPerGPU.Value:
		return s.lacks(plural(total*s.GPUs.CPUsPerGPU.Value, "CPU"), s.cpusOf(best), best) + "; lower --cpus-per-gpu or -G"
	case s.Memory.PerGPUMB > 0:
		return s.describeMemory(best, s.tasksInAll(), total)
	}
	return fmt.Sprintf("%s needs %s, but no %s of %s can give them with the CPUs and memory that go with them; ask for fewer",
		s.spelled(), plural(total, "GPU"), plural(len(best), "node"), s.job.Name)
}

func (s *shortage) cpusOf(offers []offer) (count int) {
	for _, o := range offers {
		if node, load := &s.job.Nodes[o.node], s.loadOn(o.node); node.Machine != nil {
			cpus, _ := s.freeCapacity(node, load, s.freeGPUs(node, load))
			count += cpus
		}
	}
	return count
}

func (s *shortage) gpusOf(offers []offer) (count int) {
	for _, o := range offers {
		if node := &s.job.Nodes[o.node]; node.Machine != nil {
			count += s.freeGPUs(node, s.loadOn(o.node)).Len()
		}
	}
	return count
}

func (s *shortage) namesOf(offers []offer) string {
	offers = slices.SortedFunc(slices.Values(offers), func(a, b offer) int { return cmp.Compare(a.node, b.node) })
	names := make([]string, len(offers))
	for index, o := range offers {
		names[index] = s.job.Nodes[o.node].Name
	}
	return shortList(names)
}
