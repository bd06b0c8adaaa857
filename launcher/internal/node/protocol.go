package node

// This file is what a launcher and a node say to each other while a step runs.

import (
	"errors"
	"syscall"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/pmi"
)

// ErrUnavailable marks a node that failed before any task of the step had started, so the step can go elsewhere.
var ErrUnavailable = errors.New("a node is unavailable")

// Handle steers a node's tasks, in this process or behind an agent.
type Handle interface {
	// Send delivers an order. Input may block until the tasks have room for it,
	// and holds up no other order meanwhile. Orders after the end are dropped.
	Send(Order)
}

// Reporter takes a node's reports, from several goroutines. Output may block behind
// a slow reader, and must hold up no other kind. Data is valid only during the call.
// Ended is the last report, and comes after all output has been taken.
type Reporter func(Report)

// OrderKind tells which fields of an Order count.
type OrderKind int

// What a launcher can ask of a node.
const (
	Start     OrderKind = iota // every node is ready, so start the tasks
	Signal                     // send Signal, which has Cause, to the tasks
	Terminate                  // send it to every process, and SIGKILL after the kill wait
	Kill                       // end every process now; before Start, start none
	Input                      // Data for the tasks' standard input; empty at its end
	Resize                     // Rows and Columns of the terminal
	ToPMI                      // PMI for the node's server
)

// Order goes from the launcher to a node.
type Order struct {
	Kind          OrderKind
	Signal        syscall.Signal
	Cause         Cause
	Data          []byte
	Rows, Columns uint16
	PMI           *pmi.Message
}

// ReportKind tells which fields of a Report count.
type ReportKind int

// What a node can tell its launcher.
const (
	Output      ReportKind = iota // Data for Destination: whole lines, unless the step is unbuffered
	Exited                        // Rank ended with Status, after CPUTime and PeakMemoryKB
	FromPMI                       // PMI for the step's exchange
	Failed                        // the step cannot go on: Reason, and ExitCode for the launcher
	JobSignal                     // Slurm has sent the job Signal, which the tasks get
	TimeIsUp                      // the time limit has passed, and the tasks are being ended
	Ended                         // no process is left; Profile, if the step asked for it
	Lost                          // the node's agent is gone, for Reason; stands in for Ended
	Warning                       // Reason is worth telling, and the step goes on
	InputClosed                   // no task reads the input any more
	Pulse                         // under --stall: whether the tasks Wrote since the last one
)

// Report goes from a node to the launcher.
type Report struct {
	Kind         ReportKind
	Destination  int
	Data         []byte
	Rank         int
	Status       syscall.WaitStatus
	OutOfMemory  bool
	Signal       syscall.Signal
	PMI          *pmi.Message
	Reason       string
	ExitCode     int
	Errno        syscall.Errno // behind a Failed, if any
	CPUTime      time.Duration
	PeakMemoryKB int64
	Wrote        bool
	Profile      *probe.Profile
}
