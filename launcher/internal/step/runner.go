package step

// This file is what all the steps of one launcher have in common.

import (
	"context"
	"io"
	"os"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

// Nodes is the way to a job's nodes: through their agents, or in this process.
type Nodes interface {
	// Allocation returns the nodes, and which of them cannot be used now.
	Allocation() (engine.Allocation, protocol.Health)
	// Prepare readies all the parts or none. Their tasks may start before the Start request only if there is one part.
	// After protocol.ErrUnavailable, no task has started.
	Prepare(ctx context.Context, step *protocol.Step, parts []protocol.Part, onEvent func(part int, event protocol.Event)) ([]protocol.Handle, error)
	// CleanUp ends a step's processes on the named nodes.
	CleanUp(key process.StepKey, nodes []string) error
	// Open calls a service on a node, as rpc.Open does.
	Open(node string, service protocol.Service, request, reply any) (*wire.Link, error)
}

// Ledger is what a step needs of the job's. Package ledger describes the methods.
type Ledger interface {
	Book(ctx context.Context, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error)
	Rebook(ctx context.Context, stepID int, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error)
	Listen(stepID int, deliver func(protocol.Signal)) error
	Release(stepID int, outcome protocol.Outcome) error
	Usage() (engine.Usage, error)
}

// Setting is the job and the caller, as plain data.
type Setting struct {
	JobID      string
	Site       slurm.Site
	Variables  []string // for every task
	Rehearsal  bool
	InSlurmJob bool
	AsSrun     bool // glaunch was called by that name
	Caller     Caller
}

// Runner runs steps, from any number of goroutines.
type Runner struct {
	Setting
	Ledger     Ledger // nil if it only serves RunBooked
	Nodes      Nodes
	Delegate   Delegate // nil if the nodes fork the tasks
	Supervisor *process.Supervisor
	Plugins    []Plugin
	// OnLarge is called before a step has work to do side by side, and OnLong once it has outlasted the shortest. Either may be nil.
	OnLarge     func()
	OnLong      func(process.StepKey)
	SettleAfter time.Duration // if not 0, how long the shortest step is
	// FollowJob passes on the job's signals from then on, also while no task runs. It may be nil.
	FollowJob func(deliver func(protocol.Signal)) (lag time.Duration)
}

// Streams is a step's ties to its caller.
type Streams struct {
	Input         *os.File // nil gives the tasks none
	Output, Error io.Writer
	Console       *text.Console
	// Signals are the launcher's. Any but a terminal's cancels a step that waits for its first booking, as under srun.
	// Later ones that come before the tasks have started are kept for them.
	Signals <-chan protocol.Signal
	// OnWaiting is told why the step waits. OnBooked sees each plan first, may change its warnings, and calls the step off with an error.
	// Either may be nil.
	OnWaiting func(reason string)
	OnBooked  func(*engine.Plan) error
}
