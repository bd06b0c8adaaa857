package taskenv

import (
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
)

// Component is what the tasks of one component have in common.
type Component struct {
	Env                 []string
	CPUBind, MemoryBind options.BindReport
	GPUBindVerbose      bool
	NamesGRES           bool // rather than repeating the job's request
	ConfinesGPUs        bool // the site does, for the steps of srun
	Overlaps            bool
	AsSrun              bool
	PreferMemory        bool
	FitsOpenMP          bool // --cpu-bind=auto
	CPUsPerTask         int  // 0 unless given
	Multithread         bool
}

// Node is a step as one of its nodes sees it.
type Node struct {
	Index      int // among the step's nodes
	Plan       *engine.NodePlan
	Hardware   *engine.Node
	Components []Component
}

// Variables returns the further variables of the node's tasks. They replace the component's, and a bare name unsets one.
func (s *Node) Variables() []string {
	own := make(variables, 0, 16)
	own.setNumber("SLURM_NODEID", s.Index)
	own.set("SLURMD_NODENAME", s.Plan.Node)
	own.setNumber("SLURM_CPUS_ON_NODE", s.Hardware.Machine.CountCPUs(s.Plan.CPUs))
	own.setUnlessHuge("SLURM_GTIDS", joinTasks(s.Plan.Tasks, func(task *engine.Task) string { return strconv.Itoa(task.Rank) }))
	s.describeCPUBinding(&own)
	s.describeMemoryBinding(&own)
	s.describeStepGPUs(&own)
	return own
}

// OfTask returns the further variables of one task, by its local rank. They replace the node's.
func (s *Node) OfTask(local int) []string {
	task := &s.Plan.Tasks[local]
	own := make(variables, 0, 4)
	own.setNumber("SLURM_PROCID", task.Rank)
	own.setNumber("SLURM_LOCALID", local)
	own.set("GLAUNCH_CPUS", task.CPUs.String())
	s.showGPUs(&own, task)
	if s.componentOf(task).FitsOpenMP {
		s.describeOpenMP(&own, task)
	}
	return own
}

func (s *Node) componentOf(task *engine.Task) *Component { return &s.Components[task.Component] }

// userValue returns a variable as --export passes it to a component's tasks.
func (s *Node) userValue(component int, name string) (string, bool) {
	return process.Getenv(s.Components[component].Env, name)
}

func (s *Node) inherits(name string) bool {
	for component := range s.Components {
		if _, set := s.userValue(component, name); set {
			return true
		}
	}
	return false
}

// unsetInherited removes what the caller's own step or job left behind.
func (s *Node) unsetInherited(own *variables, names ...string) {
	for _, name := range names {
		if s.inherits(name) {
			own.unset(name)
		}
	}
}
