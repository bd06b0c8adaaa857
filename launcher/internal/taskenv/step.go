// Package taskenv works out the variables that a step's tasks get. They come in three layers,
// for a component, a node and a task, so that the work for each task stays small.
package taskenv

import (
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
)

// Step is a placed step, with the environment that it was started in.
type Step struct {
	JobID      string
	StepID     int
	Allocation engine.Allocation
	Plan       engine.Plan
	Invocation *options.Invocation
	Caller     []string // the launcher's environment
	Host       string   // the launcher's node
}

// Common returns the whole environment that a component's tasks share, with no name twice.
func (s Step) Common(component int) []string {
	own := make(variables, 0, 32)
	s.describeJob(&own)
	s.describeStep(&own)
	s.describeComponent(&own, component)
	if s.Invocation.Step.MasterAddress {
		s.describeMaster(&own)
	}
	if s.Invocation.Components[component].PreserveEnv {
		s.preserveCounts(&own)
	}
	return overlay(s.exported(component), own)
}

// OnNode returns the further variables of the tasks on Plan.Nodes[node].
// They replace those of Common, and a bare name unsets one.
func (s Step) OnNode(node int) []string {
	share := &s.Plan.Nodes[node]
	own := make(variables, 0, 16)
	own.setNumber("SLURM_NODEID", node)
	own.set("SLURMD_NODENAME", share.Node)
	own.setNumber("SLURM_CPUS_ON_NODE", share.CPUs.Len())
	own.setUnlessHuge("SLURM_GTIDS", joinTasks(share.Tasks, func(task *engine.Task) string { return strconv.Itoa(task.Rank) }))
	s.describeCPUBinding(&own, share)
	s.describeMemoryBinding(&own, share)
	s.describeStepGPUs(&own, share)
	return own
}

// OfTask returns the further variables of one task, by its local rank.
// They replace those of OnNode, and a bare name unsets one.
func (s Step) OfTask(node, local int) []string {
	share := &s.Plan.Nodes[node]
	task := &share.Tasks[local]
	own := make(variables, 0, 4)
	own.setNumber("SLURM_PROCID", task.Rank)
	own.setNumber("SLURM_LOCALID", local)
	own.set("GLAUNCH_CPUS", task.CPUs.String())
	s.showGPUs(&own, share, task)
	if s.componentOf(task).Request.CPUBind.Mode == engine.BindAuto {
		s.describeOpenMP(&own, share, task)
	}
	return own
}

func (s *Step) componentOf(task *engine.Task) *options.Component {
	return &s.Invocation.Components[task.Component]
}

func (s *Step) nodeOf(share *engine.NodePlan) *engine.Node { return &s.Allocation.Nodes[share.Index] }
