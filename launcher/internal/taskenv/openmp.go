package taskenv

import (
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
)

// describeOpenMP fits OpenMP to the share that --cpu-bind=auto gave a task: one thread on each core,
// or as many as -c or --hint=multithread asks for.
func (s *Step) describeOpenMP(own *variables, share *engine.NodePlan, task *engine.Task) {
	cores := 0
	for _, core := range s.nodeOf(share).Machine.Cores {
		if core.CPUs.Meets(task.CPUs) {
			cores++
		}
	}
	threads, places := cores, "cores"
	if request := &s.componentOf(task).Request; request.CPUsPerTask.Given() {
		threads = min(request.CPUsPerTask.Value, task.CPUs.Len())
	} else if request.Hint == engine.HintMultithread {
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
func (s *Step) setUnlessUserDid(own *variables, task *engine.Task, name, value string) {
	current, _ := s.userValue(task.Component, name)
	if parents, _ := lookup(s.Caller, options.OwnValuePrefix+name); current == "" || current == parents {
		own.set(name, value)
		own.set(options.OwnValuePrefix+name, value)
	}
}
