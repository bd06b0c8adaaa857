package protocol

// This file is what a launcher and a node say to each other while a step runs.

import (
	"log/slog"
	"strconv"
	"syscall"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// Handle steers a node's tasks, in this process or behind an agent.
type Handle interface {
	// Send delivers a request. Input may block until the tasks have room for it,
	// and holds up no other request meanwhile. Requests after the end are dropped.
	Send(Request)
}

// EventHandler takes a node's events, from several goroutines. Output may block behind
// a slow reader, and must hold up no other kind. Data is valid only during the call.
// Ended is the last event, and comes after all output has been taken.
type EventHandler func(Event)

// RequestKind tells which fields of a Request count.
type RequestKind int

// What a launcher can ask of a node.
const (
	Start        RequestKind = iota // every node is ready, so start the tasks
	Deliver                         // act on Signal; one that kills before Start starts no task
	Input                           // Data for the tasks' standard input; empty at its end
	ResizeWindow                    // the terminal has a new Size
	ToPlugin                        // Message for a plugin's node half
)

// Request goes from the launcher to a node.
type Request struct {
	Kind    RequestKind
	Signal  Signal
	Data    []byte
	Size    WindowSize
	Message PluginMessage
}

// Request is the one that delivers the signal.
func (s Signal) Request() Request { return Request{Kind: Deliver, Signal: s} }

// EventKind tells which fields of an Event count.
type EventKind int

// What a node can tell its launcher.
const (
	Output      EventKind = iota // Data for Destination: whole lines, unless the step is unbuffered
	Exited                       // a task's Exit
	Failed                       // the step cannot go on: Error, and Status for the launcher
	Warning                      // Error is worth telling, and the step goes on
	GotSignal                    // the job's Signal, which the tasks get; or a user's, for the launcher to act on
	InputClosed                  // no task reads the input any more
	FromPlugin                   // Message for a plugin's launcher half
	Ended                        // no process is left
	Lost                         // the node's agent is gone, because of Error; stands in for Ended
)

// Event goes from a node to the launcher.
type Event struct {
	Kind        EventKind
	Destination int
	Data        []byte
	Continues   bool // on a link only: the next Output has more of Data's last line
	Exit        TaskExit
	Error       *Error
	Status      int
	Signal      Signal
	Message     PluginMessage
}

// TaskExit is how a task ended.
type TaskExit struct {
	Rank         int
	Status       syscall.WaitStatus
	OutOfMemory  bool
	CPUTime      time.Duration
	SystemTime   time.Duration // the kernel's part of it
	PeakMemoryKB int64         // 0 if not known
}

// Failure words a failed task's end as srun does. It is empty for a task that succeeded.
func (e TaskExit) Failure() string {
	switch {
	case e.OutOfMemory:
		return "Out Of Memory"
	case e.Status == 0:
		return ""
	case !e.Status.Signaled():
		return "Exited with exit code " + strconv.Itoa(e.Status.ExitStatus())
	case e.Status.CoreDump():
		return process.Describe(e.Status.Signal().String()) + " (core dumped)"
	}
	return process.Describe(e.Status.Signal().String())
}

// LogValue leaves the user's data out of the debug log.
func (r Request) LogValue() slog.Value {
	return slog.StringValue([...]string{"start", "deliver", "input", "resize", "plugin "}[r.Kind] + r.Message.Plugin)
}

// LogValue leaves the user's data out of the debug log.
func (e Event) LogValue() slog.Value {
	return slog.StringValue([...]string{"output", "exited", "failed", "warning", "signal", "input closed", "plugin ", "ended", "lost"}[e.Kind] + e.Message.Plugin)
}
