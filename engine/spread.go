package engine

// This file deals a step's tasks and GPUs to its nodes, and numbers the ranks.

import (
	"fmt"
	"slices"
)

// spread sets what each chosen node gives, and returns the number of tasks.
func (d *demand) spread(chosen []offer) (tasks int) {
	if d.job.Defaults.BySwitch && d.Distribution.Nodes <= Block {
		slices.SortStableFunc(chosen, func(a, b offer) int { return d.compareSwitches(a.node, b.node) })
		defer slices.SortFunc(chosen, func(a, b offer) int { return a.node - b.node })
	}
	for index := range chosen {
		o := &chosen[index]
		o.tasksTaken = d.leastTasks(o.node)
		if d.sizing == tasksThatFit {
			o.tasksTaken = o.fits
		}
	}
	if d.sizing == tasksInAll {
		d.spreadTasks(chosen)
	}
	d.spreadGPUs(chosen)
	if d.sizing == tasksOnEachGPU {
		for index := range chosen {
			chosen[index].tasksTaken = chosen[index].gpusTaken * d.gpus.tasksPerGPU
		}
		d.spreadTasks(chosen)
	}
	return tasksTaken(chosen)
}

func tasksTaken(chosen []offer) (tasks int) {
	for index := range chosen {
		tasks += chosen[index].tasksTaken
	}
	return tasks
}

// spreadTasks deals the tasks that have no node yet. Block balances as cyclic does: capacities of
// 4, 2, 4 and 2 take ten tasks as 3, 2, 3 and 2. Only -O leaves any for the second deal.
func (d *demand) spreadTasks(chosen []offer) {
	left, group := d.tasks-tasksTaken(chosen), 1
	switch {
	case d.packs():
		group = MaxTasks
	case d.Distribution.Nodes == Plane:
		group = d.planeSize()
	}
	left = dealTasks(chosen, left, group, func(o *offer) int { return o.fits })
	dealTasks(chosen, left, 1, func(o *offer) int { return o.limit })
}

func (d *demand) planeSize() int { return min(max(d.Distribution.PlaneSize, 1), MaxTasks) }

// dealTasks goes round the nodes that have room, filling up a group on each, and returns the tasks left.
func dealTasks(chosen []offer, left, group int, capacity func(*offer) int) int {
	if left <= 0 {
		return 0
	}
	open := make([]*offer, len(chosen))
	for index := range chosen {
		open[index] = &chosen[index]
	}
	for round := 0; left > 0 && len(open) > 0; round++ {
		for _, o := range open {
			wanted := group
			if round == 0 && group > 1 { // the task that each node is sure of belongs to its first group
				wanted--
			}
			given := max(min(wanted, left, capacity(o)-o.tasksTaken), 0)
			o.tasksTaken, left = o.tasksTaken+given, left-given
		}
		open = slices.DeleteFunc(open, func(o *offer) bool { return o.tasksTaken >= capacity(o) })
	}
	return left
}

// spreadGPUs lets earlier nodes take all they can of a total, once every node has what it must.
// GPUs per task leave nothing to spread.
func (d *demand) spreadGPUs(chosen []offer) {
	left := d.totalGPUs(chosen)
	for index := range chosen {
		o := &chosen[index]
		o.gpusTaken = d.leastGPUs(&d.job.Nodes[o.node], o.tasksTaken)
		left -= o.gpusTaken
	}
	if d.gpus.perTask > 0 {
		d.warnOfOverriddenGPUs(chosen[0].tasksTaken, d.gpus.total-left)
		return
	}
	if d.hasNodesWithoutGPUs() {
		d.warn(fmt.Sprintf("%s leaves some of the step's %d nodes without a GPU; -N takes fewer nodes", d.option("gpus", d.GPUs.Total), len(chosen)))
	}
	for index := range chosen {
		o := &chosen[index]
		more := max(min(left, o.gpus-o.gpusTaken), 0)
		o.gpusTaken, left = o.gpusTaken+more, left-more
	}
}

// warnOfOverriddenGPUs is for the user who typed a count and forgot the job's GPUs per task.
func (d *demand) warnOfOverriddenGPUs(tasksOnFirst, taken int) {
	perTask := d.option("gpus-per-task", d.GPUs.PerTask)
	switch {
	case d.gpus.total > 0 && d.gpus.total != taken:
		d.warn(fmt.Sprintf("the step takes %s, because %s overrides %s", plural(taken, "GPU"), perTask, d.option("gpus", d.GPUs.Total)))
	case perTask.count.Inherited() && d.GPUBind.Mode == GPUBindUnnamed && d.gpus.perNode > tasksOnFirst*d.gpus.perTask:
		d.warn(fmt.Sprintf("no task sees some GPUs of %s, because %s still holds; --gpu-bind=none shows them all",
			d.option("gpus-per-node", d.GPUs.PerNode), perTask))
	}
}

// numberRanks makes each node's part, with its tasks numbered but not yet bound.
func (d *demand) numberRanks(chosen []offer, component int, summary ComponentPlan) []NodePlan {
	parts, tasks := make([]NodePlan, len(chosen)), make([]Task, summary.Tasks)
	open := make([]*NodePlan, len(chosen))
	for index, o := range chosen {
		parts[index] = NodePlan{Holding: Holding{Node: d.job.Nodes[o.node].Name}, Index: o.node, Tasks: tasks[:0:o.tasksTaken]}
		open[index], tasks = &parts[index], tasks[o.tasksTaken:]
	}
	if d.job.Defaults.BySwitch && summary.NodeOrder == Block {
		slices.SortStableFunc(open, func(a, b *NodePlan) int { return d.compareSwitches(a.Index, b.Index) })
	}
	rank := summary.FirstRank
	add := func(part *NodePlan) {
		part.Tasks = append(part.Tasks, Task{Rank: rank, Component: component})
		rank++
	}
	if d.sizing == tasksAsListed {
		d.visitAsListed(parts, add)
	} else {
		visitInGroups(open, d.groupOf(summary.NodeOrder), add)
	}
	return parts
}

// groupOf is how many consecutive ranks a node gets in its turn.
func (d *demand) groupOf(order Order) int {
	switch order {
	case Cyclic:
		return 1
	case Plane:
		return d.planeSize()
	}
	return MaxTasks
}

func visitInGroups(open []*NodePlan, group int, add func(*NodePlan)) {
	for len(open) > 0 {
		for _, part := range open {
			for range min(group, cap(part.Tasks)-len(part.Tasks)) {
				add(part)
			}
		}
		open = slices.DeleteFunc(open, func(part *NodePlan) bool { return len(part.Tasks) == cap(part.Tasks) })
	}
}

func (d *demand) visitAsListed(parts []NodePlan, add func(*NodePlan)) {
	onNode, names := make([]*NodePlan, len(d.job.Nodes)), newDirectory(d.job, len(d.Hosts))
	for index := range parts {
		onNode[parts[index].Index] = &parts[index]
	}
	for _, host := range d.Hosts {
		add(onNode[names.find(host)])
	}
}
