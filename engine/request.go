package engine

import "glaunch/engine/idset"

// Count is a number that the user may have given. Zero means not given.
type Count struct {
	Value int
	// Variable names the environment variable that it came from, and is empty for the command line.
	Variable string
}

// Given reports whether the count has a value.
func (c Count) Given() bool { return c.Value > 0 }

// Inherited reports whether the value came from the environment.
func (c Count) Inherited() bool { return c.Given() && c.Variable != "" }

// Request is what one component of a step asks for, with conflicts between its sources already settled.
type Request struct {
	Tasks          Count
	MinNodes       Count
	MaxNodes       int // 0 means MinNodes
	CPUsPerTask    Count
	TasksPerNode   Count
	TasksPerSocket Count
	TasksPerCore   Count
	SocketsPerNode Count
	CoresPerSocket Count
	ThreadsPerCore Count
	Hint           Hint

	// Hosts must all be used. Under the arbitrary distribution rank i runs on entry i.
	Hosts     []string
	Excluded  []string
	Relative  *int // nodes to skip (-r)
	Feature   string
	HetGroups []int

	Exact      bool // --exact or bare --exclusive; the engine adds what -c and --cpus-per-gpu imply
	Whole      bool
	Overcommit bool
	Sharing    Sharing

	Distribution Distribution
	CPUBind      CPUBind
	MemoryBind   MemoryBind
	GPUs         GPURequest
	GPUBind      GPUBind
	GRES         GRES          // for each node
	Memory       MemoryRequest // to book
	// JobMemory is the job's request, if the command line makes none. It limits the step, and is booked only if Memory repeats it.
	JobMemory MemoryRequest

	Spellings []Spelling // for messages only
}

// Spelling is how the command line gave a count or a size: "gpus-per-node" as "--gres=gpu:3".
type Spelling struct{ Option, Text string }

// Sharing says how a step stands to the job's other steps.
type Sharing int

// The ways of sharing.
const (
	Booked           Sharing = iota // waits for its resources and holds them
	Overlapping                     // neither waits nor blocks
	ExternalLauncher                // overlaps, with one unbound task a node that sees everything
)

// Hint is the value of --hint.
type Hint int

// The hints.
const (
	NoHint Hint = iota
	HintNoMultithread
	HintMultithread
	HintComputeBound
	HintMemoryBound
)

// Order is a way of dealing tasks to nodes or sockets.
type Order int

// The orders. Plane and Arbitrary are for nodes, FullCyclic for sockets.
const (
	DefaultOrder Order = iota
	Block
	Cyclic
	FullCyclic
	Plane
	Arbitrary
)

// Packing says whether tasks fill nodes before they spread.
type Packing int

// The packings.
const (
	DefaultPacking Packing = iota
	Pack
	NoPack
)

// Distribution is the value of -m.
type Distribution struct {
	Nodes     Order
	Sockets   Order
	PlaneSize int // with Arbitrary, it says that the list spells out a plane
	Packing   Packing
}

// CPUBindMode is the kind of --cpu-bind.
type CPUBindMode int

// The CPU bindings.
const (
	BindUnnamed CPUBindMode = iota // srun's automatic rule decides
	BindNone
	BindThreads
	BindCores
	BindSockets
	BindNUMA
	BindCPUList    // map_cpu and mask_cpu
	BindNUMAList   // map_ldom and mask_ldom
	BindNUMAByRank // rank_ldom
	BindAuto       // glaunch's even, local division
)

// CPUBind is the value of --cpu-bind, without its reporting.
type CPUBind struct {
	Mode      CPUBindMode
	List      []idset.Set // by local rank, wrapping; a map's ids are sets of one
	OneThread bool
}

// MemoryBindMode is the kind of --mem-bind.
type MemoryBindMode int

// The memory bindings.
const (
	MemoryUnbound MemoryBindMode = iota
	MemoryLocal
	MemoryByRank
	MemoryList // map_mem and mask_mem
)

// MemoryBind is the value of --mem-bind, without its reporting.
type MemoryBind struct {
	Mode   MemoryBindMode
	List   []idset.Set
	Prefer bool
}

// GPURequest counts a step's GPUs. With nothing given, the step repeats the job's request.
type GPURequest struct {
	None        bool
	Type        string // a GRES label, or else a part of the model's name; empty means any
	Total       Count
	PerNode     Count
	PerTask     Count
	TasksPerGPU Count
	CPUsPerGPU  Count
	// EnforceBinding allows an exact step only cores that are near its GPUs, if the job has enough of those.
	EnforceBinding bool
}

// GPUBindMode is the kind of --gpu-bind.
type GPUBindMode int

// The GPU bindings.
const (
	GPUBindUnnamed GPUBindMode = iota // what per-task GPUs or --ntasks-per-gpu imply
	GPUBindNone
	GPUBindClosest
	GPUBindSingle
	GPUBindPerTask
	GPUBindList // map and mask
)

// GPUBind is the value of --gpu-bind, without its reporting.
type GPUBind struct {
	Mode  GPUBindMode
	Count int         // for single and per_task
	List  []idset.Set // positions among the step's GPUs on the node
}

// MemoryRequest is an amount of memory. At most one field is set.
type MemoryRequest struct {
	PerNodeMB int64
	PerCPUMB  int64
	PerGPUMB  int64
}
