package engine

// This file settles how many tasks and nodes a step has.

import (
	"errors"
	"fmt"
)

// sizing says where the number of tasks comes from.
type sizing int

const (
	tasksInAll     sizing = iota // demand.tasks
	tasksOnEach                  // demand.tasks on each node
	tasksThatFit                 // as many as each node takes
	tasksOnEachGPU               // --ntasks-per-gpu, or demand.tasks in all if that is more
	tasksAsListed                // -m arbitrary
)

// packedNodes stands in messages for the source of a node count that packing set.
const packedNodes = "-m pack"

// releaseNodeCount forgets the job's node count where the step is meant to take the fewest nodes.
func (d *demand) releaseNodeCount() {
	switch {
	case d.MinNodes.isOwn():
		d.widenForPacking()
	case d.components > 1 && !d.job.isHeterogeneous():
		d.MinNodes, d.MaxNodes, d.fewestNodes = Count{}, 0, true
	case len(d.HetGroups) > 1:
		d.MinNodes, d.MaxNodes = Count{}, 0
	default:
		if fewest := d.nodesWhenPacked(); fewest > 0 {
			d.MinNodes, d.MaxNodes = Count{Value: max(fewest, d.named), Variable: packedNodes}, 0
		}
	}
}

// nodesWhenPacked is how many nodes the tasks fill, or 0 unless they are to be packed on alike nodes.
func (d *demand) nodesWhenPacked() int {
	if !d.packs() && d.Distribution.Packing != Pack || !d.Tasks.Given() || !d.hasUniformNodes() {
		return 0
	}
	return ceilDiv(d.Tasks.Value, max(d.offerOf(d.candidates[0], load{}).fits, 1))
}

// widenForPacking lets packed tasks spill beyond -N, as srun does, where the step would otherwise be refused.
func (d *demand) widenForPacking() {
	if d.Overcommit || d.Tasks.Inherited() && d.TasksPerNode.Given() {
		return
	}
	if fewest := d.nodesWhenPacked(); max(d.MinNodes.Value, d.MaxNodes) < fewest && fewest <= len(d.candidates) {
		d.warn(fmt.Sprintf("%s is too few for %s, so packing takes %d nodes", d.option("nodes", d.MinNodes), plural(d.Tasks.Value, "task"), fewest))
		d.MinNodes, d.MaxNodes = Count{Value: fewest, Variable: packedNodes}, 0
	}
}

func (d *demand) packs() bool {
	packing, order := d.Distribution.Packing, d.Distribution.Nodes
	return (packing == Pack || packing == DefaultPacking && d.job.Defaults.PackNodes) && (order == DefaultOrder || order == Block)
}

func (d *demand) hasUniformNodes() bool {
	first := &d.job.Nodes[d.candidates[0]]
	for _, index := range d.candidates {
		if node := &d.job.Nodes[index]; node.CPUs.Len() != first.CPUs.Len() || node.GPUs.Len() != first.GPUs.Len() {
			return false
		}
	}
	return true
}

func (d *demand) settleCounts() error {
	if d.Distribution.Nodes == Arbitrary {
		return d.settleListedCounts()
	}
	if d.Tasks.Inherited() && d.MinNodes.isOwn() && d.TasksPerNode.Given() {
		d.Tasks = Count{}
	}
	d.sizing, d.tasks = d.taskCount()
	if d.sizing == tasksOnEach && d.tasks > MaxTasks {
		return fmt.Errorf("%d tasks on each node are above the limit of %d", d.tasks, MaxTasks)
	}
	if err := d.settleNodeCount(); err != nil {
		return err
	}
	if limit := d.TasksPerNode; limit.Given() && d.sizing == tasksInAll && d.tasks > limit.Value*d.maxNodes {
		d.warn(fmt.Sprintf("ignoring %s, which is too few for %s on %s",
			d.option("ntasks-per-node", limit), plural(d.tasks, "task"), plural(d.maxNodes, "node")))
		d.TasksPerNode = Count{}
	}
	d.mostOnNode = max(d.TasksPerNode.Value, 0)
	if d.sizing == tasksOnEachGPU {
		d.letTasksFollowCPUs()
	}
	return nil
}

// waiveTasksPerNode keeps only the total of --ntasks-per-node, as srun does on uneven nodes: four tasks
// a node, where there is room for 12 and 3, become 5 and 3. With -c, srun allows a node that many times more.
func (d *demand) waiveTasksPerNode() {
	if !d.TasksPerNode.Given() {
		return
	}
	if d.sizing == tasksOnEach {
		d.sizing, d.tasks, d.maxNodes = tasksInAll, d.tasks*d.minNodes, d.minNodes
	}
	d.mostOnNode *= max(d.CPUsPerTask.Value, 0)
}

func (d *demand) warnOfWaivedLimit(chosen []offer) {
	for _, o := range chosen {
		if d.TasksPerNode.Given() && o.tasksTaken > d.TasksPerNode.Value {
			d.warn(fmt.Sprintf("not every node has room for %s, so %s runs %d tasks",
				d.option("ntasks-per-node", d.TasksPerNode), d.job.Nodes[o.node].Name, o.tasksTaken))
			return
		}
	}
}

// letTasksFollowCPUs keeps only the total of --ntasks-per-gpu, as srun does, where even an idle job has no
// room for each GPU's tasks beside it. Two nodes of 2 CPUs, with 3 GPUs and 1, take four tasks as 2 and 2.
// With -c and no count of tasks, as many run as fit.
func (d *demand) letTasksFollowCPUs() {
	gpus := d.gpusInAll()
	tasks := max(gpus*d.gpus.tasksPerGPU, d.tasks, d.minNodes)
	switch {
	case gpus > d.jobGPUs() || tasks > MaxTasks || !d.hasNodesWithoutGPUs() && d.findNodes(0) != nil:
	case d.CPUsPerTask.Given() && !d.Tasks.Given():
		d.sizing = tasksThatFit
	case gpus > 0:
		d.sizing, d.tasks = tasksInAll, tasks
	}
}

func (d *demand) countsTasksByGPUs() bool {
	return d.sizing == tasksOnEachGPU || d.sizing == tasksInAll && d.gpus.tasksPerGPU > 0 && d.tasks != d.Tasks.Value
}

func (d *demand) settleListedCounts() error {
	switch {
	case len(d.Hosts) == 0:
		return errors.New("-m arbitrary needs a node for each task; list them with -w or in SLURM_HOSTFILE")
	case d.Tasks.isOwn() && d.Tasks.Value != len(d.Hosts):
		return fmt.Errorf("-m arbitrary has %s for %s; list one for each task, or drop -n", plural(len(d.Hosts), "node"), d.option("ntasks", d.Tasks))
	case d.MinNodes.isOwn():
		return errors.New("-m arbitrary takes its nodes from the list; drop -N")
	}
	d.sizing, d.tasks, d.minNodes, d.maxNodes = tasksAsListed, len(d.Hosts), d.named, d.named
	d.Tasks, d.MinNodes, d.TasksPerNode, d.fewestNodes = Count{}, Count{}, Count{}, false
	return nil
}

func (d *demand) taskCount() (sizing, int) {
	switch {
	case d.gpus.tasksPerGPU > 0 && d.gpus.total > 0 && d.Tasks.Value <= d.gpus.tasksPerGPU*d.gpus.total,
		d.gpus.tasksPerGPU > 0 && d.gpus.total == 0:
		if d.Tasks.isOwn() {
			return tasksOnEachGPU, d.Tasks.Value
		}
		return tasksOnEachGPU, 0
	case d.Tasks.Given():
		return tasksInAll, d.Tasks.Value
	case d.TasksPerNode.Given():
		return tasksOnEach, d.TasksPerNode.Value
	case d.SocketsPerNode.Given() && d.CoresPerSocket.Given() && d.ThreadsPerCore.Given():
		return tasksOnEach, min(d.SocketsPerNode.Value*d.CoresPerSocket.Value, MaxTasks+1) * d.ThreadsPerCore.Value
	case d.GPUs.PerTask.isOwn() && d.gpus.perTask > 0 && d.gpus.total >= d.gpus.perTask:
		return tasksInAll, d.gpus.total / d.gpus.perTask
	case d.CPUsPerTask.Given():
		return tasksThatFit, 0
	}
	return tasksOnEach, 1
}

func (d *demand) settleNodeCount() error {
	d.minNodes, d.maxNodes = d.nodesAsked()
	if d.sizing == tasksInAll || d.sizing == tasksOnEachGPU && d.tasks > 0 && d.gpus.total == 0 && !d.MinNodes.isOwn() {
		if d.MinNodes.isOwn() && d.minNodes > d.tasks {
			d.warn(fmt.Sprintf("can't run %d processes on %d nodes, setting nnodes to %d", d.tasks, d.minNodes, d.tasks))
		}
		d.capNodes(d.tasks)
	}
	if err := d.fitNodesToGPUs(); err != nil {
		return err
	}
	switch {
	case d.minNodes > len(d.candidates):
		return fmt.Errorf("%s needs %s, but %s has %d%s; lower -N",
			d.option("nodes", d.MinNodes), plural(d.minNodes, "node"), d.job.Name, len(d.candidates), d.filters())
	case d.named > d.maxNodes:
		return fmt.Errorf("the node list names %d nodes, but the step's counts allow %d; name fewer, or raise -N and -n", d.named, d.maxNodes)
	}
	d.capNodes(len(d.candidates))
	d.minNodes = max(d.minNodes, d.named)
	return nil
}

func (d *demand) nodesAsked() (least, most int) {
	all := len(d.candidates)
	switch {
	case d.MinNodes.isOwn():
		return d.MinNodes.Value, max(d.MinNodes.Value, d.MaxNodes)
	case d.MinNodes.Given(): // the job's count gives way to -w, -x, -r and -C
		return min(d.MinNodes.Value, all), min(max(d.MinNodes.Value, d.MaxNodes, d.named), all)
	case d.named > 0:
		return d.named, d.named
	case d.sizing == tasksInAll || d.fewestNodes:
		return 1, all
	}
	return all, all
}

func (d *demand) capNodes(most int) {
	d.minNodes, d.maxNodes = min(d.minNodes, most), min(d.maxNodes, most)
}
