package engine

// This file gives each task its GPUs, from those that the step has on the node.

import (
	"fmt"

	"glaunch/engine/idset"
)

func (s *site) bindGPUs() error {
	if s.share.GPUs.Empty() {
		return nil
	}
	gpus, bind := s.share.GPUs.IDs(), s.gpuBinding()
	switch {
	case s.dealsGPUsEvenly(len(gpus)):
		s.dealGPUsEvenly(gpus)
	case bind.Mode == GPUBindClosest:
		s.bindClosest(gpus)
	case bind.Mode == GPUBindSingle:
		s.bindSingle(gpus, max(bind.Count, 1))
	case bind.Mode == GPUBindPerTask:
		s.bindPerTask(gpus, max(bind.Count, 1))
	case bind.Mode == GPUBindList:
		if err := s.bindListedGPUs(gpus); err != nil {
			return err
		}
	default:
		for local := range s.share.Tasks {
			s.share.Tasks[local].GPUs = s.share.GPUs
		}
	}
	s.finishGPUs(idset.Of(gpus[0]))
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

func (s *site) dealsGPUsEvenly(gpus int) bool {
	if s.binding != BindAuto {
		return false
	}
	if bind := s.gpuBinding(); bind.Mode == GPUBindPerTask {
		return bind.Count*len(s.share.Tasks) == gpus
	}
	return s.GPUBind.Mode == GPUBindUnnamed
}

// finishGPUs leaves no task without a GPU, and gives back those that the tasks only chose from.
func (s *site) finishGPUs(first idset.Set) {
	var used idset.Builder
	for local := range s.share.Tasks {
		task := &s.share.Tasks[local]
		if task.GPUs.Empty() {
			task.GPUs = first
			s.warn("the GPU binding leaves some tasks without a GPU; they get the step's first")
		}
		used.AddAll(task.GPUs)
	}
	if s.choosesGPUs() {
		s.share.GPUs = used.Take()
	}
}

func (s *site) bindClosest(gpus []int) {
	for _, gpu := range gpus {
		if s.node.Machine.GPUs[gpu].Near.Empty() {
			s.warn("--gpu-bind=closest: it is unknown which CPUs some GPUs are near, so every task sees those")
		}
	}
	for local := range s.share.Tasks {
		var near idset.Builder
		for _, gpu := range gpus {
			if s.distance(s.share.Tasks[local].CPUs, gpu) != far {
				near.Add(gpu)
			}
		}
		s.share.Tasks[local].GPUs = near.Take()
	}
}

func (s *site) bindSingle(gpus []int, tasksEach int) {
	users := make([]int, len(gpus))
	for local := range s.share.Tasks {
		task := &s.share.Tasks[local]
		position := s.takeNearest(task.CPUs, gpus, users, tasksEach)
		if position < 0 {
			position = local % len(gpus)
			s.warn("--gpu-bind=single: there are more tasks than the GPUs take, so the rest go round them again")
		}
		task.GPUs = idset.Of(gpus[position])
	}
}

func (s *site) bindPerTask(gpus []int, count int) {
	users := make([]int, len(gpus))
	for local := range s.share.Tasks {
		var own idset.Builder
		for range count {
			position := s.takeNearest(s.share.Tasks[local].CPUs, gpus, users, 1)
			if position < 0 {
				s.warn("--gpu-bind=per_task: the step has too few GPUs to give every task its own")
				break
			}
			own.Add(gpus[position])
		}
		s.share.Tasks[local].GPUs = own.Take()
	}
}

// takeNearest returns the position of the nearest GPU that has room for one more user, or -1.
func (s *site) takeNearest(cpus idset.Set, gpus, users []int, most int) int {
	best, bestDistance := -1, far+1
	for position, gpu := range gpus {
		if users[position] >= most {
			continue
		}
		if distance := s.distance(cpus, gpu); distance < bestDistance {
			best, bestDistance = position, distance
		}
	}
	if best >= 0 {
		users[best]++
	}
	return best
}

func (s *site) bindListedGPUs(gpus []int) error {
	for _, entry := range s.GPUBind.List {
		if entry.Last() >= len(gpus) {
			return fmt.Errorf("the GPU binding names GPU %d, but the step has %s on %s; ids count the step's own GPUs, from 0 to %d",
				entry.Last(), plural(len(gpus), "GPU"), s.node.Name, len(gpus)-1)
		}
	}
	for local := range s.share.Tasks {
		var own idset.Builder
		for position := range s.GPUBind.List[local%len(s.GPUBind.List)].All() {
			own.Add(gpus[position])
		}
		s.share.Tasks[local].GPUs = own.Take()
	}
	return nil
}
