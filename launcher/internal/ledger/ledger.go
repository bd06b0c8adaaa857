// Package ledger has the types and interfaces for booking a job's cores, GPUs and memory.
// Below it, queue decides who runs, file keeps that in a locked file, and remote reaches the file from another host.
package ledger

import (
	"context"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// Ledger is a job's bookings: the file itself, or a link to the host that has it.
// One process may hold many bookings, from several goroutines.
type Ledger interface {
	// Book waits until the step has all its resources, and gives up when ctx ends.
	// It calls waiting once, with the reason, if that takes more than a few seconds.
	Book(ctx context.Context, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error)
	// Rebook gives up the resources of a step none of whose tasks started, and books it again ahead of
	// the waiters. It keeps its id and its listener. After an error it is no longer booked.
	Rebook(ctx context.Context, stepID int, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error)
	// Listen passes on the signals meant for a booked step, those sent earlier too, until its release.
	// A second call replaces deliver.
	Listen(stepID int, deliver func(protocol.Signal)) error
	// Identify tells what the real srun made of a step that was handed over. No later step gets that id.
	Identify(stepID int, as SlurmStep) error
	// Release frees a step's resources and adds it to the history.
	Release(stepID int, outcome protocol.Outcome) error
	// Usage tells what is booked now, and changes nothing. It leaves nothing free on a node that is down.
	Usage() (engine.Usage, error)
}

// SlurmStep is a step as Slurm knows it.
type SlurmStep struct {
	ID, Tasks, CPUs int
	Renumbered      bool // its tasks have the ledger's id in SLURM_STEP_ID
	Nodes           string
}

// CleanUp ends every process that carries the key on the named nodes, and returns when they are gone.
type CleanUp func(key process.StepKey, nodes []string) error

// Delivery is a signal with its number among those sent to a step, counted from 1.
// It stays in the ledger, so that it is neither lost nor repeated when a link breaks.
type Delivery struct {
	Signal protocol.Signal
	Serial int
}

// Ticket names a remote launcher's call of Book or Rebook, which it may make again on a later link.
type Ticket struct {
	Client  uint64 // 0 for a launcher that has the file open itself
	Call    uint64
	Attempt int // counts the client's links
	PID     int // on the client's host
}

// Grace is how long the steps of a remote launcher that is out of touch are kept.
const Grace = time.Minute

// Lessor is for a farm that books whole blocks (BookingRequest.Lease), and runs its items in them without the ledger.
type Lessor interface {
	// Shrink gives back all of a booking but keep, which names a part of what it holds on one node.
	Shrink(stepID int, keep engine.Holding) error
	// ReserveStepIDs sets consecutive ids aside.
	ReserveStepIDs(count int) (first int, err error)
	// Remember adds records to the job's history, and to a file of the user's if one is named.
	Remember(records []Record, historyFile string) error
	// Wanted names the nodes that the first waiting steps claim.
	Wanted() (nodes []string, err error)
	// Announce lists this process's farm among the steps, until it has no Items or the process ends.
	Announce(farm Farm) error
}

// Farm is what a farm has still to run.
type Farm struct {
	Name    string
	Command []string
	Items   int
}

// Inspector shows and steers a job's steps: the file itself, or a link to the host that has it.
type Inspector interface {
	// Steps lists the running steps by id, then the waiting ones in their order, then the farms with pending items.
	Steps() ([]Step, error)
	// Signal sends a signal to a running step's launcher, or ends a waiting step.
	// SIGKILL also ends the step's processes by itself, since the launcher may be stopped.
	Signal(stepID int, signal protocol.Signal) error
	// History opens the records of the ended steps, which are in the order of their ends.
	History() (history.Files, error)
}

// Record is an ended step.
type Record = history.Record

// State is where a step stands.
type State string

// The states of a step.
const (
	Waiting  State = "waiting"
	Starting State = "starting" // has its resources, but its launcher has not woken up yet
	Running  State = "running"
	Orphaned State = "orphaned" // its launcher died, and its processes are not gone yet
	Pending  State = "pending"  // no step yet, but the items that a farm has still to run
)

// Step is a running or waiting step.
type Step struct {
	ID         int // -1 if Pending
	State      State
	Key        process.StepKey
	Name       string
	Command    []string // cut short when long
	PID        int      // of its launcher, on that one's host
	Tasks      int
	Overlap    bool
	HandedOver bool
	Slurm      *SlurmStep // once a step that was handed over is identified
	Lease      bool
	Within     *int // the lease that it runs in, for an item
	TimeLimit  time.Duration
	// Holdings is what the step has or, while it waits, what it would take in an idle job.
	Holdings  []engine.Holding
	WaitsFor  []int // the steps that hold some of that
	Submitted time.Time
	Started   time.Time // zero until it runs
	Items     int       // if Pending
}
