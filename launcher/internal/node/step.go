// Package node runs one node's tasks of a step: it starts them, carries their streams and
// PMI, and sees that nothing outlives them. The launcher, an agent and a rehearsal all use it.
package node

// This file is what a node is told, as plain data.

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/taskenv"
)

// Step is what all nodes are told. For a regular layout its size does not grow with the step.
type Step struct {
	Key      process.StepKey
	Layout   Layout
	Programs []Program // by component
	Names    streams.Names
	MPI      MPI

	KillWait, TimeLimit time.Duration
	Stall               time.Duration // unless 0, the node sends pulses
	Report              bool          // the node profiles its ranks
	WaitForChildren     bool
	Nice                *int // nil leaves the node's
	IgnoresHangup       bool // as under nohup
	Umask               int
	Limits              []process.Limit // the rest are the node's own
	MaxFileBytes        uint64
	Framing             streams.Framing
	Terminal            *WindowSize // set when rank 0 gets a terminal
	SiteProlog          string
	SiteEpilog          string
}

// Program is what the tasks of one component have in common.
type Program struct {
	taskenv.Component
	Command        []string
	Dir            string
	RequireDir     bool // a node that lacks Dir fails the step, instead of using /tmp
	Prolog, Epilog string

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

// Ranks lists a node's ranks in rising order.
func Ranks(plan *engine.NodePlan) []int {
	ranks := make([]int, len(plan.Tasks))
	for local := range plan.Tasks {
		ranks[local] = plan.Tasks[local].Rank
	}
	return ranks
}
