// Package ledger books a job's cores, GPUs and memory for its steps, through one lock file.
package ledger

import (
	"context"
	"errors"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/history"
	"glaunch/launcher/internal/process"
)

// Ledger is a job's bookings: the lock file itself, or a link to the host that has it.
// One process may hold many bookings, from several goroutines.
type Ledger interface {
	// Book waits until the step has all its resources, and gives up when ctx ends.
	// It calls waiting once, with the reason, if that takes more than a few seconds.
	Book(ctx context.Context, step BookingRequest, waiting func(reason string)) (Booking, error)
	// Rebook gives up the resources of a step none of whose tasks started, and books it again.
	Rebook(ctx context.Context, stepID int, step BookingRequest, waiting func(reason string)) (Booking, error)
	// Listen passes on the signals meant for a booked step, those sent earlier too, until its release.
	Listen(stepID int, deliver func(Signal)) error
	// Release frees a step's resources and adds it to the history.
	Release(stepID int, outcome Outcome) error
	// Usage tells what is booked now, and changes nothing.
	Usage() (engine.Usage, error)
}

// BookingRequest is a step that wants to run.
type BookingRequest struct {
	Allocation engine.Allocation
	Requests   []engine.Request
	Name       string
	Command    []string
	Key        process.StepKey // carried by all of the step's processes
	ParentKey  process.StepKey // of the step that this launcher runs in, or 0
	// Patience is how long the step may wait; nil means for ever.
	Patience  *time.Duration
	TimeLimit time.Duration // only shown
	// HistoryFile gets the step's record too: the value of history.Variable, if any.
	HistoryFile string
}

// Booking is a step that may start.
type Booking struct {
	StepID int
	Plan   engine.Plan
}

// Outcome is how a step ended.
type Outcome struct {
	Status int
	Ending history.Ending
	history.Usage
}

// Signal is meant for a step's tasks.
type Signal struct {
	Number syscall.Signal
	// FromJob marks Slurm's signal to the whole job, which agents give to their own tasks themselves.
	FromJob bool
	// Plain asks only for its delivery: no SIGKILL is to follow.
	Plain bool
}

// Sweeper ends every process that carries the key on the named nodes, and returns when they are gone.
type Sweeper func(key process.StepKey, nodes []string) error

// ErrCancelled is Book's answer when someone signals the step while it waits.
var ErrCancelled = errors.New("cancelled while it waited")

// Inspector shows and steers a job's steps: the lock file itself, or a link to the host that has it.
type Inspector interface {
	// Steps lists the running steps by id, then the waiting ones in their order.
	Steps() ([]Step, error)
	// Signal sends a signal to a running step's launcher, or ends a waiting step.
	Signal(stepID int, signal Signal) error
	// History lists the ended steps, in the order of their ends.
	History() ([]Record, error)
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
)

// Step is a running or waiting step.
type Step struct {
	ID      int
	State   State
	Name    string
	Command []string // cut short when long
	PID     int      // of the process that booked it
	Tasks   int
	Overlap bool
	// Holdings is what the step has or, while it waits, what it would take in an idle job.
	Holdings  []engine.Holding
	WaitsFor  []int // the steps that hold some of that
	Submitted time.Time
	Started   time.Time // zero until it runs
}
