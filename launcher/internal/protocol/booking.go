package protocol

// This file is what a step tells the ledger, and what it gets.

import (
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

// BookingRequest is a step that wants to run.
type BookingRequest struct {
	Allocation engine.Allocation // with the nodes that are down
	Health     Health            // as the caller knows it; the ledger keeps whichever is newer
	Requests   []engine.Request
	Name       string
	Command    []string
	Key        process.StepKey // carried by all of the step's processes
	ParentKey  process.StepKey // of the step that this launcher runs in, or 0
	// Patience is how long the step may wait; nil means for ever.
	Patience  *time.Duration
	TimeLimit time.Duration // only shown
	// HistoryFile gets the step's record too: the value of HistoryVariable, if any.
	HistoryFile string
	// HandedOver marks a step of the real srun.
	HandedOver bool
	// Lease marks resources in which the caller runs steps of its own. It leaves no record in the history.
	Lease bool
	// Ahead puts a step's next try at the front of the queue, and has it say at once that it waits there.
	Ahead    bool
	Verdicts Verdicts
}

// HistoryVariable names a file of the user's for the records of steps.
const HistoryVariable = "GLAUNCH_HISTORY"

// HistoryFile is the file that HistoryVariable names for a job.
func HistoryFile(getenv func(string) string, jobID string) string {
	return strings.ReplaceAll(getenv(HistoryVariable), "%j", jobID)
}

// Booking is a step that may start.
type Booking struct {
	StepID int
	Plan   engine.Plan
}

// Outcome is how a step ended.
type Outcome struct {
	Status  int
	Ending  Ending
	Failure *Failure // nil unless the step failed by itself
	Usage
	Retry    *Retry // nil without --retries, --spare and --node-check
	Verdicts Verdicts
}

// Ending is what ended a step, as the history spells it. It is empty if the tasks exited by themselves.
// A plugin that ends steps for a cause of its own has a word of its own.
type Ending string

// The endings.
const (
	Signalled   Ending = "signal" // a task died of the signal Status-128
	Cancelled   Ending = "cancelled"
	TimedOut    Ending = "timeout"
	OutOfMemory Ending = "out_of_memory"
	NodeLost    Ending = "node_lost"
	JobEnded    Ending = "job_ended" // Slurm ended the job, as at its time limit
)
