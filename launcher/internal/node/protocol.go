package node

import (
	"syscall"
	"time"

	"glaunch/pmi"
)

// Handle steers a running share, in this process or behind an agent.
type Handle interface {
	// Send delivers an order. Input may block until the tasks have room for it,
	// and holds up no other order meanwhile. Orders to an ended share are dropped.
	Send(Order)
}

// Reporter takes a share's reports, from several goroutines. Output may block behind
// a slow reader, and must hold up no other kind. Data is valid only during the call.
// Ended is the last report, and comes after all output has been taken.
type Reporter func(Report)

// OrderKind tells which fields of an Order count.
type OrderKind int

// What a launcher can ask of a share.
const (
	Signal    OrderKind = iota // send Signal to the tasks
	Terminate                  // send Signal, then SIGKILL after the kill wait
	Kill                       // end every process of the share now
	Input                      // Data for the tasks' standard input; empty at its end
	Resize                     // Rows and Columns of the terminal
	ToPMI                      // PMI for the node's server
)

// Order goes from the launcher to a share.
type Order struct {
	Kind          OrderKind
	Signal        syscall.Signal
	Data          []byte
	Rows, Columns uint16
	PMI           *pmi.Message
}

// ReportKind tells which fields of a Report count.
type ReportKind int

// What a share can tell its launcher.
const (
	Output      ReportKind = iota // Data for Destination: whole lines, unless the step is unbuffered
	Exited                        // Rank ended with Status
	FromPMI                       // PMI for the step's exchange
	Failed                        // the step cannot go on: Reason, and ExitCode for the launcher
	Terminating                   // the job's own SIGTERM reached the tasks
	Ended                         // no process is left; CPUTime and PeakMemoryKB
	Lost                          // the node's agent is gone, for Reason; stands in for Ended
	Warning                       // Reason is worth telling, and the step goes on
	InputClosed                   // no task reads the input any more
)

// Report goes from a share to the launcher.
type Report struct {
	Kind         ReportKind
	Destination  int
	Data         []byte
	Rank         int
	Status       syscall.WaitStatus
	OutOfMemory  bool
	PMI          *pmi.Message
	Reason       string
	ExitCode     int
	CPUTime      time.Duration
	PeakMemoryKB int64
}
