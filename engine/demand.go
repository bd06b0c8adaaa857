package engine

// This file reads a request against a job: what its options imply, whatever other steps are doing.

import (
	"errors"
	"fmt"
	"math"
)

const unlimited = math.MaxInt32

// A demand is a request with its defaults and implications worked out.
type demand struct {
	Request    // less the counts that were dropped
	job        *Allocation
	layout     layout
	loads      loads
	components int // of the whole step

	exact       bool
	cpusPerTask int         // at least 1
	threads     int         // of each core that the step may use
	wholeCores  bool        // no two tasks share a core
	binding     CPUBindMode // named or implied; BindUnnamed leaves it to each node
	gpus        gpuDemand
	anyCores    bool // enforce-binding is waived

	candidates []int // positions of the nodes that the step may use
	mentions   []int // by position, how often Hosts names a node; nil without Hosts
	named      int   // distinct Hosts

	sizing             sizing
	tasks              int // in all, or on each node, as sizing says
	mostOnNode         int // tasks; 0 for any number
	minNodes, maxNodes int
	fewestNodes        bool

	warnings []string
	scratch  scratch
}

func (s *step) demandOf(component int, placed []NodePlan) (*demand, error) {
	d := &demand{Request: s.requests[component], job: s.job, layout: s.layout, components: len(s.requests)}
	if d.Sharing == ExternalLauncher {
		d.Request = externalLauncher(d.Request)
	}
	d.Sharing = s.sharing
	if err := d.validate(); err != nil {
		return nil, err
	}
	d.settleCPUs()
	d.exact = d.exact || s.layout == sharedNodes && s.requests[component].Sharing != ExternalLauncher
	if err := d.findCandidates(component, s.closedNodes(component, placed)); err != nil {
		return nil, err
	}
	if err := d.settleGPUs(s.requests[component].Sharing); err != nil {
		return nil, err
	}
	d.releaseNodeCount()
	if err := d.settleCounts(); err != nil {
		return nil, err
	}
	if s.dropsSoftLimits {
		d.waiveTasksPerNode()
	}
	if s.dropsSoftLimits || d.sizing == tasksThatFit && !d.job.EnforceBinding { // srun counts these tasks without the step's own flag
		d.waiveLocality()
	}
	return d, nil
}

// externalLauncher keeps only what chooses nodes: mpirun's daemons get one unbound task on each.
func externalLauncher(r Request) Request {
	kept := Request{
		MinNodes: r.MinNodes, MaxNodes: r.MaxNodes, Hosts: r.Hosts, Excluded: r.Excluded, Relative: r.Relative,
		Feature: r.Feature, HetGroups: r.HetGroups, Spellings: r.Spellings, CPUBind: CPUBind{Mode: BindNone},
	}
	if r.Tasks.isOwn() && !r.MinNodes.isOwn() {
		kept.MinNodes, kept.MaxNodes = Count{Value: r.Tasks.Value, Variable: "--ntasks"}, 0
		if r.MinNodes.Given() {
			kept.MinNodes.Value = min(r.Tasks.Value, r.MinNodes.Value)
		}
	}
	return kept
}

// isOwn reports whether the count is from the command line.
func (c Count) isOwn() bool { return c.Given() && !c.Inherited() }

func (d *demand) validate() error {
	for _, option := range d.countOptions() {
		if option.count.Value > MaxTasks {
			return fmt.Errorf("%s is above the limit of %d", option, MaxTasks)
		}
	}
	switch limit := d.job.ThreadsPerCore; {
	case limit > 0 && d.ThreadsPerCore.isOwn() && d.ThreadsPerCore.Value > limit:
		return fmt.Errorf("%s is more than the %d that %s was given; lower it, or raise it for the job",
			d.option("threads-per-core", d.ThreadsPerCore), limit, d.job.Name)
	case d.TasksPerCore.isOwn() && d.ThreadsPerCore.Given() && d.TasksPerCore.Value > d.ThreadsPerCore.Value:
		return fmt.Errorf("%s needs more threads of a core than %s allows; lower it",
			d.option("ntasks-per-core", d.TasksPerCore), d.option("threads-per-core", d.ThreadsPerCore))
	case d.lacksList():
		return errors.New("a map or mask binding needs a list with at least one entry")
	}
	return nil
}

func (d *demand) lacksList() bool {
	return (d.CPUBind.Mode == BindCPUList || d.CPUBind.Mode == BindNUMAList) && len(d.CPUBind.List) == 0 ||
		d.MemoryBind.Mode == MemoryList && len(d.MemoryBind.List) == 0 ||
		d.GPUBind.Mode == GPUBindList && len(d.GPUBind.List) == 0
}

func (d *demand) settleCPUs() {
	d.cpusPerTask = max(d.CPUsPerTask.Value, 1)
	d.exact = d.Exact || d.GPUs.CPUsPerGPU.Given() || d.CPUsPerTask.Given() && !d.Overcommit
	if d.Whole && !d.Exact && !d.CPUsPerTask.Given() {
		d.exact = false
	}
	d.threads = d.threadsPerCore()
	d.wholeCores = d.TasksPerCore.Value == 1
	d.binding = d.impliedBinding()
}

// threadsOn is how many threads of each of a node's cores count as CPUs.
func (d *demand) threadsOn(node *Node) int {
	if node.Machine.CoresAreCPUs {
		return 1
	}
	return d.threads
}

func (d *demand) threadsPerCore() int {
	if d.CPUBind.OneThread || d.Hint != NoHint && d.Hint != HintMultithread {
		return 1
	}
	threads := unlimited
	if d.ThreadsPerCore.Given() {
		threads = d.ThreadsPerCore.Value
	}
	if d.job.ThreadsPerCore > 0 {
		threads = min(threads, d.job.ThreadsPerCore)
	}
	if d.TasksPerCore.Value > 1 {
		threads = min(threads, d.TasksPerCore.Value*d.cpusPerTask)
	}
	return threads
}

func (d *demand) impliedBinding() CPUBindMode {
	mode, _ := d.bindingAndCause()
	return mode
}

// bindingAndCause gives the binding that the options or the site ask for, and which of them does.
func (d *demand) bindingAndCause() (CPUBindMode, string) {
	switch {
	case d.CPUBind.Mode != BindUnnamed:
		return d.CPUBind.Mode, "--cpu-bind"
	case d.Hint == HintComputeBound || d.Hint == HintMemoryBound:
		return BindCores, "--hint"
	case d.Hint != NoHint:
		return BindThreads, "--hint"
	case d.ThreadsPerCore.Given():
		return BindThreads, "--threads-per-core"
	case d.TasksPerCore.Value == 1:
		return BindCores, "--ntasks-per-core"
	case d.TasksPerCore.Given():
		return BindThreads, "--ntasks-per-core"
	case d.TasksPerSocket.Given():
		return BindSockets, "--ntasks-per-socket"
	case d.CoresPerSocket.Given():
		return BindCores, "--cores-per-socket"
	case d.SocketsPerNode.Given():
		return BindSockets, "--sockets-per-node"
	case d.CPUBind.OneThread:
		return BindThreads, "--cpu-bind=one_thread"
	}
	return d.job.Defaults.Binding, "the site's default"
}

func (d *demand) warn(text string) { d.warnings = appendNew(d.warnings, text) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
