package taskenv

import (
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
)

// describeOpenMP fits OpenMP to the CPUs that --cpu-bind=auto gave a task: one thread on each core,
// or as many as -c or --hint=multithread asks for.
func (s *Node) describeOpenMP(own *variables, task *engine.Task) {
	cores := 0
	for _, core := range s.Hardware.Machine.Cores {
		if core.CPUs.Meets(task.CPUs) {
			cores++
		}
	}
	threads, places := cores, "cores"
	if component := s.componentOf(task); component.CPUsPerTask > 0 {
		threads = min(component.CPUsPerTask, task.CPUs.Len())
	} else if component.Multithread {
		threads = task.CPUs.Len()
	}
	if threads > cores {
		places = "threads"
	}
	s.setUnlessUserDid(own, task, "OMP_NUM_THREADS", strconv.Itoa(threads))
	s.setUnlessUserDid(own, task, "OMP_PLACES", places)
	s.setUnlessUserDid(own, task, "OMP_PROC_BIND", "close")
}

// setUnlessUserDid also marks the value as glaunch's, so that a nested step may replace it.
func (s *Node) setUnlessUserDid(own *variables, task *engine.Task, name, value string) {
	current, _ := s.userValue(task.Component, name)
	if parents, _ := s.userValue(task.Component, options.OwnValuePrefix+name); current == "" || current == parents {
		own.set(name, value)
		own.set(options.OwnValuePrefix+name, value)
	}
}
