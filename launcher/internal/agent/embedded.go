package agent

import (
	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
)

// Embed runs an agent in a process that holds many, as a simulation does. done is closed at its end.
func Embed(config protocol.AgentConfig, hardware engine.Node, stateDir string, prepare Prepare) (arrival protocol.Arrival, done <-chan struct{}, err error) {
	a := newAgent(config, hardware, stateDir, nil, nil)
	a.prepare = prepare
	a.runner.Store(&node.Runner{})
	arrival, err = a.listen()
	return arrival, a.done, err
}
