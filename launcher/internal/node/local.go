package node

// This file is the way to the nodes that this process plays itself.

import (
	"context"
	"fmt"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Local is this machine, the nodes of a rehearsal, or an agent's own node.
type Local struct {
	Runner *Runner
	Job    engine.Allocation
	// Admit, if set, takes the place of Runner.Prepare.
	Admit func(*protocol.Step, *protocol.Part, protocol.EventHandler) (protocol.Handle, error)
}

// Allocation returns the job, none of whose nodes can be down.
func (l Local) Allocation() (engine.Allocation, protocol.Health) { return l.Job, protocol.Health{} }

// Prepare readies all of a step's nodes, or none.
func (l Local) Prepare(_ context.Context, step *protocol.Step, parts []protocol.Part, onEvent func(int, protocol.Event)) ([]protocol.Handle, error) {
	var handles []protocol.Handle
	for index := range parts {
		handle, err := l.admit(step, &parts[index], func(event protocol.Event) { onEvent(index, event) })
		if err != nil {
			for _, ready := range handles {
				ready.Send(protocol.Killing().Request())
			}
			return nil, err
		}
		handles = append(handles, handle)
	}
	return handles, nil
}

func (l Local) admit(step *protocol.Step, part *protocol.Part, onEvent protocol.EventHandler) (protocol.Handle, error) {
	if l.Admit != nil {
		return l.Admit(step, part, onEvent)
	}
	return l.Runner.Prepare(step, part, &l.Job.Nodes[part.Plan.Index], onEvent)
}

// CleanUp ends a step's processes.
func (l Local) CleanUp(key process.StepKey, _ []string) error {
	return l.Runner.CleanUp(process.Tracker{Key: key})
}

// Open calls one of this process's services.
func (l Local) Open(_ string, service protocol.Service, request, reply any) (*wire.Link, error) {
	near, far := wire.Pipe()
	go rpc.Handler(l.Serve).Serve(far)
	return near, rpc.Open(near, "", service, request, reply)
}

// Serve answers the calls that any process with tasks can.
func (l Local) Serve(service protocol.Service, link *wire.Link) {
	switch service {
	case protocol.CleanUp:
		rpc.Answer(link, func(step process.Tracker) (struct{}, error) { return struct{}{}, l.Runner.CleanUp(step) })
	case protocol.ListSteps:
		rpc.Answer(link, l.Runner.list)
	case protocol.SignalStep:
		rpc.Answer(link, l.Runner.signal)
	default:
		for _, plugin := range l.Runner.plugins {
			if plugin.Serve != nil && plugin.Name == string(service) {
				plugin.Serve(link, l)
				return
			}
		}
		rpc.Refuse(link, fmt.Errorf("there is no service %q here", service))
	}
}
