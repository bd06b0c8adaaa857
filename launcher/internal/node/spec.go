// Package node runs one node's share of a step: it starts the tasks, carries their streams and
// PMI, and sees that nothing outlives them. The launcher, an agent and a rehearsal all use it.
package node

import (
	"time"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/streams"
	"glaunch/pmi"
)

// Spec is all that a node needs to know, as plain data.
type Spec struct {
	Node     string
	Mark     uint64
	KillWait time.Duration
	Programs []Program // by component
	Env      []string  // this node's changes to every program's variables
	Tasks    []Task
	Files    []streams.Target // output files that this node opens

	Umask           int
	Limits          []process.Limit
	Framing         streams.Framing
	Terminal        *WindowSize // set when the first task gets a terminal
	WaitForChildren bool

	PMI      pmi.Job
	PMINode  int
	PMIOffer string
}

// Program is what the tasks of one component have in common.
type Program struct {
	Env            []string
	Dir            string
	Prolog, Epilog string
	PreferMemory   bool
}

// Task is one process to start.
type Task struct {
	Rank    int
	Program int
	Command []string
	Env     []string  // its own changes to the variables
	CPUs    idset.Set // empty leaves the affinity alone
	Memory  idset.Set
	Notices []string // lines for its standard error, before its own

	Label         string
	Input         Source
	Output, Error Sink
}

// Source is where a task's standard input comes from. The zero value is nothing.
type Source struct {
	Relayed bool   // from Input orders
	Path    string // or from a file on the node
}

// Sink is where a task's stream goes. The zero value discards it.
type Sink struct {
	Kind  SinkKind
	Index int // a Report's Destination, or a position in Spec.Files
}

// SinkKind tells who writes a stream out.
type SinkKind int

// The kinds of sink.
const (
	Discarded SinkKind = iota
	ToLauncher
	ToNodeFile
)

// WindowSize is a terminal's size.
type WindowSize struct {
	Rows, Columns uint16
}
