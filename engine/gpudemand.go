package engine

// This file settles how many GPUs a step asks for.

import (
	"fmt"
	"slices"
)

// A gpuDemand is a GPURequest with one meaning.
type gpuDemand struct {
	repeats     repetition
	total       int
	perNode     int
	perTask     int
	tasksPerGPU int
	// choice is how many GPUs of a node the tasks choose theirs from. Like srun, a step that names GPUs
	// per task under an inherited count per node picks the nearest of them all; it holds only those it picks.
	choice int
}

// repetition is how a step that names no count repeats the job's request.
type repetition int

const (
	noRepetition repetition = iota
	impliedGPUs
	everyGPU
)

// isOwn reports whether the command line counts GPUs.
func (r GPURequest) isOwn() bool { return r.Total.isOwn() || r.PerNode.isOwn() || r.PerTask.isOwn() }

func (d *demand) settleGPUs(sharing Sharing) error {
	switch {
	case sharing == ExternalLauncher:
		d.gpus.repeats = everyGPU
		return nil
	case d.GPUs.None, len(d.GRES) > 0 && gpuCounts(d.GPUs) == (gpuDemand{}):
		return nil
	}
	d.gpus = gpuCounts(d.GPUs)
	if d.gpus == (gpuDemand{}) {
		d.gpus.repeats = impliedGPUs
		if d.job.Defaults.WholeStepsTakeGPUs && !d.exact {
			d.gpus.repeats = everyGPU
		}
	}
	if d.gpus.total > 0 && d.GPUs.Total.Inherited() && d.gpus.total >= d.jobGPUs() {
		d.gpus = gpuDemand{repeats: everyGPU} // so that -N1 under sbatch -G16 takes one node's
	}
	if d.gpus.repeats == impliedGPUs && d.GPUBind.Mode > GPUBindNone && !d.GPUs.TasksPerGPU.Given() && !d.jobImpliesGPUs() {
		d.gpus.repeats = everyGPU // whoever binds GPUs means to have some
	}
	if d.GPUs.CPUsPerGPU.isOwn() && d.gpus.repeats == impliedGPUs && !d.GPUs.TasksPerGPU.Given() && !d.jobImpliesGPUs() {
		return fmt.Errorf("--cpus-per-gpu needs a number of GPUs, and %s asked for none; add -G or --gpus-per-task", d.job.Name)
	}
	return d.settleTasksPerGPU()
}

// gpuCounts lets the command line win over inherited counts, and then the most specific.
// As in srun, the job's count per task outlives any total or count per node.
func gpuCounts(r GPURequest) gpuDemand {
	own := func(count Count) int {
		if count.isOwn() {
			return count.Value
		}
		return 0
	}
	switch {
	case r.Total.isOwn() || r.PerNode.isOwn():
		return gpuDemand{total: own(r.Total), perNode: own(r.PerNode), perTask: max(r.PerTask.Value, 0)}
	case r.PerTask.Given():
		return gpuDemand{perTask: r.PerTask.Value, choice: max(r.PerNode.Value, 0)}
	case r.PerNode.Given():
		return gpuDemand{perNode: r.PerNode.Value}
	}
	return gpuDemand{total: max(r.Total.Value, 0)}
}

func (d *demand) settleTasksPerGPU() error {
	ratio := d.GPUs.TasksPerGPU
	if !ratio.Given() || d.gpus.perTask > 0 || ratio.Inherited() && d.Tasks.isOwn() {
		return nil
	}
	d.gpus.tasksPerGPU = ratio.Value
	switch {
	case d.gpus.repeats != impliedGPUs || d.jobImpliesGPUs():
	case !d.Tasks.Given():
		d.gpus.repeats = everyGPU
	case d.Tasks.Value%ratio.Value != 0:
		return fmt.Errorf("%s is not a multiple of %s; change one, or count the GPUs with -G",
			d.option("ntasks", d.Tasks), d.option("ntasks-per-gpu", ratio))
	default:
		d.gpus.repeats, d.gpus.total = noRepetition, d.Tasks.Value/ratio.Value
	}
	return nil
}

func (d *demand) jobGPUs() (count int) {
	for _, index := range d.candidates {
		count += d.job.Nodes[index].GPUs.Len()
	}
	return count
}

func (d *demand) jobImpliesGPUs() bool {
	return slices.ContainsFunc(d.candidates, func(index int) bool { return d.job.Nodes[index].ImpliedGPUs > 0 })
}

// fitNodesToGPUs takes no more nodes than a total has GPUs for, as far as the node count leaves a choice.
func (d *demand) fitNodesToGPUs() error {
	if d.gpus.total == 0 {
		return nil
	}
	most := d.gpus.total / max(d.gpus.perNode, d.gpus.perTask, 1)
	if d.MinNodes.Given() && d.gpus.perNode == 0 {
		most = max(most, d.minNodes)
	}
	if d.hasInheritedTotal() && d.MinNodes.isOwn() {
		most = max(most, d.minNodes)
		d.gpus.total = most
	}
	if most == 0 || d.MinNodes.isOwn() && d.minNodes > most {
		return fmt.Errorf("%s needs more than %s in all; raise -G, or lower the other counts", d.spelled(), plural(d.gpus.total, "GPU"))
	}
	d.capNodes(most)
	if d.gpus.perNode > 0 {
		if d.gpus.total != d.maxNodes*d.gpus.perNode {
			return fmt.Errorf("%s does not match %s on each of %s; drop one of the two",
				d.option("gpus", d.GPUs.Total), d.option("gpus-per-node", d.GPUs.PerNode), plural(d.maxNodes, "node"))
		}
		d.minNodes = d.maxNodes
	}
	return nil
}

func (d *demand) hasInheritedTotal() bool { return d.gpus.total > 0 && d.GPUs.Total.Inherited() }

// hasNodesWithoutGPUs reports a total too small to go round. srun runs the step on all its nodes regardless.
func (d *demand) hasNodesWithoutGPUs() bool {
	return 0 < d.gpus.total && d.gpus.total < d.minNodes && d.gpus.perTask == 0
}

// leastGPUs is what a node must give to so many tasks.
func (d *demand) leastGPUs(node *Node, tasks int) int {
	switch d.gpus.repeats {
	case impliedGPUs:
		return min(max(node.ImpliedGPUs, 0), node.GPUs.Len())
	case everyGPU:
		return node.GPUs.Len()
	}
	switch {
	case d.gpus.perNode > 0:
		return d.gpus.perNode
	case d.hasNodesWithoutGPUs():
		return 0
	}
	return max(d.gpus.perTask*tasks, min(d.gpus.total, 1))
}

// gpusInAll is the step's number of GPUs, or 0 if that depends on the choice of nodes or a node would have none.
func (d *demand) gpusInAll() (count int) {
	if d.gpus.total > 0 || d.minNodes < len(d.candidates) {
		return d.gpus.total
	}
	for _, index := range d.candidates {
		gpus := d.leastGPUs(&d.job.Nodes[index], 1)
		if gpus == 0 {
			return 0
		}
		count += gpus
	}
	return count
}

// totalGPUs is what the chosen nodes must give between them. An inherited total shrinks to what they have.
func (d *demand) totalGPUs(chosen []offer) int {
	if !d.hasInheritedTotal() {
		return d.gpus.total
	}
	owned := 0
	for _, offer := range chosen {
		owned += d.job.Nodes[offer.node].GPUs.Len()
	}
	return min(owned, d.gpus.total)
}
