package agent

import (
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
)

// Runner runs a node's tasks: a node.Runner, or one that only plays them.
type Runner interface {
	Prepare(step *node.Step, part *node.Part, hardware *engine.Node, report node.Reporter) (node.Prepared, error)
	Hear(number syscall.Signal, cause node.Cause)
	Sweep(step process.Tracker) error
	KillAll()
}

// Embed runs an agent in a process that holds many, as a simulation does. done is closed at its end.
func Embed(config Config, hardware engine.Node, stateDir string, runner Runner) (arrival Arrival, done <-chan struct{}, err error) {
	a := newAgent(config, hardware, stateDir, nil)
	a.runner.Store(&struct{ Runner }{runner})
	arrival, err = a.listen()
	return arrival, a.done, err
}
