// Package options reads srun's command line and input variables, from one table of its options.
package options

import (
	"syscall"
	"time"

	"glaunch/engine"
)

// Invocation is a parsed command line with its environment applied.
type Invocation struct {
	// Reply is set when the command line only asks for text, such as --help.
	Reply string
	// Version is set by --version, whose answer depends on the name that glaunch was called by.
	Version    bool
	Components []Component // one for each part between colons, and for each group of its --het-group
	Step       Step
	Warnings   []string
	// NeedsSlurm lists what only the real srun can do, each as "--bcast needs Slurm's daemons".
	NeedsSlurm []string
	// Unknown is the usage error for a long option that glaunch lacks but a site's plugin may add.
	// Parsing stopped there.
	Unknown error
	// NeedsAllocation lists the command line's options that ask for a new allocation, such as "-p".
	NeedsAllocation []string
	// Template is set for a farm. The options that differ from item to item are then missing above.
	Template *Template
}

// Step holds the settings that all components share.
type Step struct {
	AsSrun          bool   // see MatchSrun
	Name            string // -J, or in a job that has a name, the program's
	JobID           string // --jobid from the command line
	MPI             string // "" for everything, "none", "pmi2", "pmix" or "list"
	MPITyped        bool   // and not from SLURM_MPI_TYPE
	Verbosity       int
	Quiet           bool
	Immediate       *time.Duration // how long to wait for resources; nil means for ever
	TimeLimit       time.Duration
	Wait            *time.Duration // -W; nil leaves it to the site
	NodeTimeout     time.Duration  // 0 leaves it to the site
	KillOnBadExit   *bool          // nil leaves it to the site
	NoKill          bool
	OOMKillStep     bool
	WaitForChildren bool
	Interrupt       Interrupt
	IgnoredSignals  []syscall.Signal
	Propagate       []int // the RLIMIT_* resources that tasks take from the caller
	PropagateGiven  bool  // otherwise the site chooses among them
	Prolog, Epilog  string
	Terminal        *int // --pty: the caller's descriptor
	Unbuffered      bool
	DryRun          DryRun
	Plugins         PluginOptions
	Farm            Farm
	ForSrun         []SrunPart
}

// Interrupt is what a first Ctrl-C does.
type Interrupt int

// The reactions to Ctrl-C.
const (
	InterruptShowsStatus Interrupt = iota
	InterruptIsForwarded           // -X
	InterruptQuits                 // --quit-on-interrupt
)

// DryRun is the form in which --dry-run shows the plan.
type DryRun string

// The forms. NoDryRun runs the step.
const (
	NoDryRun      DryRun = ""
	DryRunPicture DryRun = "picture"
	DryRunTable   DryRun = "table"
	DryRunJSON    DryRun = "json"
	DryRunSVG     DryRun = "svg"
)

// Component is one program with its resources.
type Component struct {
	Request engine.Request
	Part    int // its place in Step.ForSrun
	// Command is the program and its arguments; with --multi-prog, the arguments to append.
	Command   []string
	MultiProg *MultiProg
	Dir       string

	Export      Export
	PreserveEnv bool
	// Variables are the NAME=value settings that srun passes to tasks because of this
	// component's options and that do not depend on the placement, such as SLURM_LABELIO=1.
	Variables []string

	TaskProlog, TaskEpilog string

	Input, Output, Error string // as given; empty for the default
	Append               bool
	Label                bool

	CPUBind, MemoryBind BindReport
	GPUBindVerbose      bool

	chosen chosen
}

// BindReport is how a binding was spelled, for the verbose lines and the task's variables.
type BindReport struct {
	Verbose bool
	Kind    string // the canonical word, such as "map_cpu" or "local"; empty when none was named
	List    string // the text after the colon
}

// Export is the value of --export.
type Export struct {
	Minimal bool     // only SLURM* variables and those named below
	Named   []string // NAME or NAME=value
}

// StaysOnOneNode reports whether the counts allow the step no second node.
func (i *Invocation) StaysOnOneNode() bool {
	request := &i.Components[0].Request
	return len(i.Components) == 1 && (request.Tasks.Value == 1 || max(request.MinNodes.Value, request.MaxNodes) == 1)
}
