package engine

import "glaunch/engine/idset"

// Plan is where a step runs, as plain data.
type Plan struct {
	Nodes    []NodePlan // in cluster order, component by component
	Tasks    int
	Sharing  Sharing
	NextNode int // for the next step's Usage
	// Components holds what each request came to.
	Components []ComponentPlan
	Warnings   []string // for the user's stderr, as srun would warn
}

// ComponentPlan is what one request came to. Its ranks are consecutive.
type ComponentPlan struct {
	FirstRank    int
	Tasks        int
	CPUsPerTask  int // 0 when neither given nor implied
	TasksPerNode int // 0 when not given, or dropped
	Exact        bool
	NodeOrder    Order
}

// NodePlan is a step's part of one node.
type NodePlan struct {
	Holding
	Index   int         // the node's position in the allocation
	Binding CPUBindMode // as resolved; BindNone when each task has all of the step's CPUs
	// MemoryLimitMB is what the step may use here where the site enforces memory, or 0 for all that the job has.
	MemoryLimitMB int64
	Tasks         []Task // by rising rank; the position is the local rank
}

// Task is one rank's binding.
type Task struct {
	Rank      int
	Component int
	CPUs      idset.Set
	GPUs      idset.Set // positions in Machine.GPUs
	Memory    idset.Set // NUMA nodes; empty when unbound
}
