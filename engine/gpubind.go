package engine

// This file gives each task its GPUs, from those that the step has on the node.

import (
	"fmt"
	"slices"

	"glaunch/engine/idset"
)

func (n *nodePlacer) bindGPUs() error {
	if n.part.GPUs.Empty() {
		return nil
	}
	gpus, bind := n.part.GPUs.IDs(), n.gpuBinding()
	switch {
	case n.dealsGPUsEvenly(len(gpus)):
		n.dealGPUsEvenly(gpus)
	case bind.Mode == GPUBindClosest:
		n.bindClosest(gpus)
	case bind.Mode == GPUBindSingle:
		n.bindSingle(gpus, max(bind.Count, 1))
	case bind.Mode == GPUBindPerTask:
		n.bindPerTask(gpus, max(bind.Count, 1))
	case bind.Mode == GPUBindList:
		if err := n.bindListedGPUs(gpus); err != nil {
			return err
		}
	default:
		for local := range n.part.Tasks {
			n.part.Tasks[local].GPUs = n.part.GPUs
		}
	}
	n.finishGPUs(idset.Of(gpus[0]))
	return nil
}

// gpuBinding is the binding that was named, or else the one that the counts imply.
func (d *demand) gpuBinding() GPUBind {
	switch {
	case d.GPUBind.Mode != GPUBindUnnamed:
		return d.GPUBind
	case d.gpus.perTask > 0:
		return GPUBind{Mode: GPUBindPerTask, Count: d.gpus.perTask}
	case d.GPUs.TasksPerGPU.Given():
		return GPUBind{Mode: GPUBindSingle, Count: d.GPUs.TasksPerGPU.Value}
	}
	return GPUBind{Mode: GPUBindNone}
}

func (n *nodePlacer) dealsGPUsEvenly(gpus int) bool {
	if n.binding != BindAuto {
		return false
	}
	if bind := n.gpuBinding(); bind.Mode == GPUBindPerTask {
		return bind.Count*len(n.part.Tasks) == gpus
	}
	return n.GPUBind.Mode == GPUBindUnnamed
}

// finishGPUs leaves no task without a GPU, and gives back those that the tasks only chose from.
func (n *nodePlacer) finishGPUs(first idset.Set) {
	var used idset.Builder
	for local := range n.part.Tasks {
		task := &n.part.Tasks[local]
		if task.GPUs.Empty() {
			task.GPUs = first
			n.warn("the GPU binding leaves some tasks without a GPU; they get the step's first")
		}
		used.AddAll(task.GPUs)
	}
	if n.choosesGPUs() {
		n.part.GPUs = used.Take()
	}
}

func (n *nodePlacer) bindClosest(gpus []int) {
	for _, gpu := range gpus {
		if n.node.Machine.GPUs[gpu].Near.Empty() {
			n.warn("--gpu-bind=closest: it is unknown which CPUs some GPUs are near, so every task sees those")
		}
	}
	for local := range n.part.Tasks {
		var near idset.Builder
		for _, gpu := range gpus {
			if n.distance(n.part.Tasks[local].CPUs, gpu) != far {
				near.Add(gpu)
			}
		}
		n.part.Tasks[local].GPUs = near.Take()
	}
}

func (n *nodePlacer) bindSingle(gpus []int, tasksEach int) {
	users := make([]int, len(gpus))
	for local := range n.part.Tasks {
		task := &n.part.Tasks[local]
		position := n.takeNearest(task.CPUs, gpus, users, tasksEach)
		if position < 0 {
			position = local % len(gpus)
			n.warn("--gpu-bind=single: there are more tasks than the GPUs take, so the rest go round them again")
		}
		task.GPUs = idset.Of(gpus[position])
	}
}

func (n *nodePlacer) bindPerTask(gpus []int, count int) {
	users, take := make([]int, len(gpus)), n.takeNearest
	if n.job.Defaults.GPUsInRankOrder && n.binding != BindAuto {
		take = takeNext
	}
	for local := range n.part.Tasks {
		var own idset.Builder
		for range count {
			position := take(n.part.Tasks[local].CPUs, gpus, users, 1)
			if position < 0 {
				n.warn("--gpu-bind=per_task: the step has too few GPUs to give every task its own")
				break
			}
			own.Add(gpus[position])
		}
		n.part.Tasks[local].GPUs = own.Take()
	}
}

func takeNext(_ idset.Set, _, users []int, most int) int {
	position := slices.IndexFunc(users, func(count int) bool { return count < most })
	if position >= 0 {
		users[position]++
	}
	return position
}

// takeNearest returns the position of the nearest GPU that has room for one more user, or -1.
func (n *nodePlacer) takeNearest(cpus idset.Set, gpus, users []int, most int) int {
	best, bestDistance := -1, far+1
	for position, gpu := range gpus {
		if users[position] >= most {
			continue
		}
		if distance := n.distance(cpus, gpu); distance < bestDistance {
			best, bestDistance = position, distance
		}
	}
	if best >= 0 {
		users[best]++
	}
	return best
}

func (n *nodePlacer) bindListedGPUs(gpus []int) error {
	for _, entry := range n.GPUBind.List[:min(len(n.GPUBind.List), len(n.part.Tasks))] {
		if entry.Last() >= len(gpus) {
			return fmt.Errorf("the GPU binding names GPU %d, but the step has %s on %s; ids count the step's own GPUs, from 0 to %d",
				entry.Last(), plural(len(gpus), "GPU"), n.node.Name, len(gpus)-1)
		}
	}
	for local := range n.part.Tasks {
		var own idset.Builder
		for position := range n.GPUBind.List[local%len(n.GPUBind.List)].All() {
			own.Add(gpus[position])
		}
		n.part.Tasks[local].GPUs = own.Take()
	}
	return nil
}
