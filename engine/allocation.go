// Package engine decides where a step runs: its nodes, cores and GPUs, and each rank's binding.
// It is pure: it touches no file, process, clock or environment.
package engine

import (
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// Allocation is everything that a job may use.
type Allocation struct {
	Name  string // for messages: "job 4711" or "this machine"
	Nodes []Node // in cluster order
	// ThreadsPerCore is the job's limit on the threads that count as CPUs; 0 means all.
	ThreadsPerCore int
	Defaults       SiteDefaults
	// EnforceBinding is the job's --gres-flags=enforce-binding: every step keeps to the cores near its GPUs, if it can.
	EnforceBinding bool
	// Foreign is held by steps that the ledger does not know: those of the real srun.
	Foreign []Holding
}

// Node is a job's part of one machine.
type Node struct {
	Name    string
	Machine *topology.Machine // alike nodes may share one
	CPUs    idset.Set
	GPUs    idset.Set // positions in Machine.GPUs
	// ImpliedGPUs is how many GPUs a step that names none takes here: those that
	// the job asked for, not those that merely came with an exclusive node.
	ImpliedGPUs    int
	MemoryMB       int64
	Features       []string // nil when unknown
	HetGroup       int
	ImpliedGPUType string // the GRES label that the job asked for; empty for any
	// CPULimit is how many CPUs the job has here, if that is fewer than its cores offer, and otherwise 0.
	// Under CR_CPU a job of five CPUs runs on three cores of two threads.
	CPULimit int
	// Switch orders the nodes under Defaults.BySwitch.
	Switch int
	// GRES is what the job has here besides GPUs, and ImpliedGRES what a step that names none takes.
	GRES, ImpliedGRES GRES
	// Ports and VNIs are those that Slurm gave the step in which the tasks run, under MpiParams=ports and on Slingshot.
	Ports, VNIs  string
	GPUVariables topology.GPUVariables
}

// SiteDefaults are the cluster's settings that change a placement.
type SiteDefaults struct {
	BlockAcrossSockets bool // CR_CORE_DEFAULT_DIST_BLOCK
	PackNodes          bool // CR_Pack_Nodes
	OneTaskPerCore     bool // CR_ONE_TASK_PER_CORE
	// WholeStepsTakeGPUs is for outside a job, where there is no GPU request to repeat.
	WholeStepsTakeGPUs bool
	// Binding replaces the automatic choice of a binding (TaskPluginParam=Cores, None, …).
	Binding CPUBindMode
	// Fallback binds the tasks that match no unit (TaskPluginParam=Autobind=…).
	Fallback CPUBindMode
	// Unconfined is a site that neither binds tasks nor confines steps. A step books its cores as
	// elsewhere, but without --cpu-bind its tasks may run on all of the job's CPUs.
	Unconfined bool
	// GPUsInRankOrder gives each task the next GPUs under --gpus-per-task, not the nearest, as Slurm 22.05 does.
	GPUsInRankOrder bool
	// ConfinesDevices is a site at which Slurm's steps can open only their own GPUs.
	ConfinesDevices bool
	// BySwitch searches nodes, and deals blocks of ranks, in the order of the nodes' leaf switches, as Slurm 26.05 does.
	BySwitch bool
}

// Holding is what one step has on one node.
type Holding struct {
	Node     string
	CPUs     idset.Set
	GPUs     idset.Set
	MemoryMB int64
	GRES     GRES
}

// Usage is what the job's other steps are doing.
type Usage struct {
	Held     []Holding // closed to a new step, unless it overlaps
	Shared   []Holding // used by overlapping steps: open, but counted when looking for the least used
	NextNode int       // where the search for nodes starts, so that steps rotate through the job
	Avoided  []string  // nodes that steps have found bad; Place leaves that to its caller
}
