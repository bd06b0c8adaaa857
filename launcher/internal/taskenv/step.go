// Package taskenv works out the variables that a step's tasks get. They come in three layers: the launcher
// makes the one for a component, and each node those for itself and for a task.
package taskenv

import (
	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/options"
)

// Placed is a placed step, with the environment that it was started in.
type Placed struct {
	JobID      string
	StepID     int
	Allocation engine.Allocation
	Plan       engine.Plan
	Invocation *options.Invocation
	Caller     []string // the launcher's environment
	Host       string   // the launcher's node

	PluginVariables []slurm.PluginVariable
}

// Common returns the whole environment that a component's tasks share, with no name twice.
func (s Placed) Common(component int) []string {
	own := make(variables, 0, 32)
	s.describeJob(&own)
	s.describeHetGroups(&own)
	s.describeStep(&own)
	s.describePorts(&own)
	s.describeComponent(&own, component)
	if s.Invocation.Components[component].PreserveEnv {
		s.preserveCounts(&own)
	}
	return overlay(s.asPluginsLeave(s.exported(component)), own)
}

// Component returns what a node needs for the other two layers.
func (s Placed) Component(index int) Component {
	asked := &s.Invocation.Components[index]
	request := &asked.Request
	return Component{
		Env: s.Common(index), CPUBind: asked.CPUBind, MemoryBind: asked.MemoryBind, GPUBindVerbose: asked.GPUBindVerbose,
		PreferMemory: request.MemoryBind.Prefer, FitsOpenMP: request.CPUBind.Mode == engine.BindAuto,
		CPUsPerTask: request.CPUsPerTask.Value, Multithread: request.Hint == engine.HintMultithread,
		NamesGRES: request.NamesGRES(), ConfinesGPUs: s.Allocation.Defaults.ConfinesDevices, AsSrun: s.Invocation.Step.AsSrun,
		Overlaps: s.Plan.Sharing != engine.Booked,
	}
}
