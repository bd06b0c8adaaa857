package protocol

// This file is what a node is told of a step.

import (
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/taskenv"
)

// Assignment gives an agent its part of a step.
type Assignment struct {
	Step   []byte // a Step, encoded once for all nodes
	Part   Part
	AtOnce bool // needs no Start request
}

// Step is what all nodes are told. For a regular layout its size does not grow with the step.
type Step struct {
	ID       int
	Name     string
	Key      process.StepKey
	Booked   bool // no other booked step may have its cores
	Layout   Layout
	Programs []Program // by component
	Names    streams.Names
	Plugins  []PluginMessage // the settings for their node halves

	KillWait        time.Duration
	Withheld        syscall.Signal // a signal of the job's that is not passed on to the tasks
	WaitForChildren bool
	Nice            *int // nil leaves the node's
	IgnoresHangup   bool // as under nohup
	Umask           int
	Limits          []process.Limit // the rest are the node's own
	MaxFileBytes    uint64
	Framing         streams.Framing
	Terminal        *WindowSize // set when rank 0 gets a terminal
}

// Program is what the tasks of one component have in common.
type Program struct {
	taskenv.Component
	Command    []string
	Dir        string
	MakesDir   bool // a node makes Dir if it is missing
	RequireDir bool // a node that lacks Dir fails the step, instead of using /tmp

	Input, Output, Error Stream
	Append, Label        bool
}

// Stream is one of a program's three. With a File the node opens it, and otherwise the launcher relays it.
type Stream struct {
	streams.Route
	Destination int // the launcher's, for output
}

// Part is what one node alone is told.
type Part struct {
	Index    int // among the step's nodes
	Plan     engine.NodePlan
	Commands [][]string // by local rank, where they differ as with --multi-prog
}

// WindowSize is a terminal's size.
type WindowSize struct {
	Rows, Columns uint16
}

// PluginMessage goes from one half of a plugin to the other. Only the plugin knows what it holds.
type PluginMessage struct {
	Plugin string
	Data   []byte
}

// Pack encodes the plain data that pointer points to.
func Pack(plugin string, pointer any) PluginMessage {
	return PluginMessage{plugin, codec.Encode(nil, pointer)}
}

// Unpack cannot fail for the type that was packed, since both halves have the same version.
func (m PluginMessage) Unpack(pointer any) { _ = codec.Decode(m.Data, pointer) }

// RunningStep is a node's part of a step, as that node lists it.
type RunningStep struct {
	ID      int
	Name    string
	Key     process.StepKey
	Command []string
	Tasks   int
	Holding engine.Holding
	Age     time.Duration
}

// SignalRequest asks a node to pass a user's signal to the launcher of one of its steps.
type SignalRequest struct {
	Key    process.StepKey
	ID     int // since a key may pass from one step to the next
	Signal Signal
}

// Ranks lists a node's ranks in rising order.
func Ranks(plan *engine.NodePlan) []int {
	ranks := make([]int, len(plan.Tasks))
	for local := range plan.Tasks {
		ranks[local] = plan.Tasks[local].Rank
	}
	return ranks
}
