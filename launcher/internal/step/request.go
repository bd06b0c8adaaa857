// Package step runs one step from its booking to its status: it wires the streams, follows the nodes,
// holds the rules for ending it, and runs the plugins' hooks.
package step

// This file is what a step asks for and what becomes of it, as plain data.

import (
	"cmp"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/streams"
)

// Request is a step to run. A command line makes one, and a farm one for each item.
type Request struct {
	options.Step
	Components []Component
	Wrapper    []string // goes before the command where a Delegate starts it, and so no node can add to a task's variables
}

// Component is one program of a step.
type Component struct {
	options.Component
	Stdin, Stdout, Stderr streams.Route
	MakesDir              bool // a node makes Dir if it is missing
	RequireDir            bool // a node that lacks Dir fails the step, instead of using /tmp
}

// ReadsInput tells whether any of its tasks get the launcher's standard input.
func (c Component) ReadsInput() bool { return c.Stdin.File == nil && c.Stdin.Rank != streams.NoRank }

// NewRequest reads a command line's streams.
func NewRequest(invocation *options.Invocation) *Request {
	request := &Request{Step: invocation.Step, Components: make([]Component, len(invocation.Components))}
	for index, given := range invocation.Components {
		request.Components[index] = Component{
			Component: given, Stdin: streams.ParseRoute(given.Input),
			Stdout: streams.ParseRoute(given.Output), Stderr: streams.ParseRoute(cmp.Or(given.Error, given.Output)),
		}
	}
	return request
}

// Resources returns what the engine is to place.
func (r *Request) Resources() []engine.Request {
	all := make([]engine.Request, len(r.Components))
	for index := range all {
		all[index] = r.Components[index].Request
	}
	return all
}

// CheckPrograms tells whether there is a program for every rank of a plan.
func (r *Request) CheckPrograms(plan *engine.Plan) error {
	if roles := r.Components[0].MultiProg; roles != nil {
		return roles.Check(plan.Tasks)
	}
	return nil
}

// Result is how a step went. With an error, it holds what was known by then.
type Result struct {
	protocol.Outcome
	StepID  int
	Nodes   []string // empty if the step was never booked
	Started bool     // its nodes were told to start the tasks
	// Errno is what kept a node from starting a task, such as EAGAIN, or output from being written.
	Errno syscall.Errno
	// JobSignals are the job's signals that reached the tasks, each once.
	JobSignals []protocol.Signal
	// Warned is the last signal of the job's or the launcher's at which the tasks may have stopped early.
	Warned syscall.Signal
}
