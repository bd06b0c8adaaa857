package step

// This file is what all the steps of one launcher have in common.

import (
	"context"
	"io"
	"os"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// Nodes is the way to a job's nodes: through their agents, or in this process.
type Nodes interface {
	// Allocation returns the nodes that can be used now.
	Allocation() (engine.Allocation, error)
	// Prepare readies all the parts or none. Their tasks may start before the Start order only if there is one part.
	// After node.ErrUnavailable, no task has started.
	Prepare(ctx context.Context, step *node.Step, parts []node.Part, report func(part int, news node.Report)) ([]node.Handle, error)
	// Sweep ends a step's processes on the named nodes.
	Sweep(key process.StepKey, nodes []string) error
}

// Setting is the job and the caller, as plain data.
type Setting struct {
	JobID     string
	Site      slurm.Site
	Variables []string // for every task
	Rehearsal bool
	AsSrun    bool // glaunch was called by that name
	Caller    Caller
}

// Runner runs steps, from any number of goroutines.
type Runner struct {
	Setting
	Ledger     ledger.Ledger
	Nodes      Nodes
	Supervisor *process.Supervisor
	// OnLarge is called before a step has work to do side by side, and OnLong once it has outlasted the shortest. Either may be nil.
	OnLarge func()
	OnLong  func(mpiJob string)
}

// Streams is a step's ties to its caller.
type Streams struct {
	Input         *os.File // nil gives the tasks none
	Output, Error io.Writer
	Console       *text.Console
	Signals       <-chan syscall.Signal // that the launcher gets
	Key           process.StepKey       // of a step in a lease; any other gets a new one
}
