package agent

// This file is the agent's end of a step.

import (
	"cmp"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/wire"
)

type hostedStep struct {
	stream    *rpc.Stream[protocol.Event, protocol.Request]
	pieceSize int
	tasks     node.Prepared
	replied   chan struct{} // no event may come before the reply
	ended     chan struct{}
}

func (a *agent) hostStep(link *wire.Link) {
	var given protocol.Assignment
	var step protocol.Step
	if link.Receive(&given) != nil || codec.Decode(given.Step, &step) != nil {
		return
	}
	h := &hostedStep{pieceSize: rpc.PieceSize(step.Layout.Parts), replied: make(chan struct{}), ended: make(chan struct{})}
	h.stream = rpc.NewStream[protocol.Event](link, func(input *protocol.Request) { h.tasks.Send(*input) })
	tasks, err := a.admit(link, &step, &given.Part, h.send)
	if err != nil {
		rpc.Refuse(link, err)
		close(h.replied)
		return
	}
	rpc.Reply(link, nil)
	close(h.replied)
	h.tasks = tasks
	if given.AtOnce && !link.HasHungUp() { // a dead launcher's step may have been cleaned up before it was here to find
		tasks.Send(protocol.Request{Kind: protocol.Start})
	}
	h.obey()
}

// obey passes on the launcher's requests until it hangs up, and returns when the tasks have ended.
func (h *hostedStep) obey() {
	for {
		request, err := h.stream.Receive()
		if err != nil {
			break
		}
		h.tasks.Send(*request)
	}
	h.stream.Close()
	select {
	case <-h.ended:
	default:
		h.tasks.LoseLauncher()
		<-h.ended
	}
}

func (h *hostedStep) send(event protocol.Event) {
	<-h.replied
	if event.Kind == protocol.Ended {
		close(h.ended)
	}
	if event.Kind != protocol.Output {
		h.stream.Send(&event)
		return
	}
	for rest := event.Data; len(rest) > 0; {
		event.Data, rest = rpc.FirstPiece(rest, h.pieceSize)
		event.Continues = len(rest) > 0 && event.Data[len(event.Data)-1] != '\n'
		if err := h.stream.SendPiece(&event); err != nil {
			return
		}
	}
}

// admit takes in a step that came over a link.
func (a *agent) admit(link *wire.Link, step *protocol.Step, part *protocol.Part, onEvent protocol.EventHandler) (node.Prepared, error) {
	if !a.hardware.CPUs.Contains(part.Plan.CPUs) || !a.hardware.GPUs.Contains(part.Plan.GPUs) {
		return nil, protocol.Errorf(protocol.ErrUnavailable, "%s differs from what the step was placed on", a.name)
	}
	a.takeCores(link, step, part)
	a.localize(step, cmp.Or(link.PeerAddress(), a.address))
	tasks, err := a.prepare(step, part, &a.hardware, func(event protocol.Event) {
		if a.aborted.Load() { // the launcher is to blame the agent, and not the tasks
			link.Close()
		}
		onEvent(event)
	})
	if err == nil && a.isRetired() { // asked last, so that a step either hears the job's SIGTERM or does not start
		tasks.Send(protocol.Killing().Request())
		return nil, protocol.Errorf(protocol.ErrRetired, "the agent on %s is ending", a.name)
	}
	return tasks, err
}

// ownNode is this node for the services of plugins, which may run steps for the link's caller.
func (a *agent) ownNode(link *wire.Link) node.Local {
	return node.Local{Runner: a.runner.Load(), Admit: func(step *protocol.Step, part *protocol.Part, onEvent protocol.EventHandler) (protocol.Handle, error) {
		return a.admit(link, step, part, onEvent)
	}}
}

// localize replaces what the caller's environment says of the caller's node, as Slurm's daemon would.
func (a *agent) localize(step *protocol.Step, launcherAddress string) {
	for index := range step.Programs {
		program := &step.Programs[index]
		program.Env = withUsableTMPDIR(a.additions.apply(program.Env))
		if launcherAddress != protocol.UnknownAddress {
			program.Env = append(program.Env, "SLURM_LAUNCH_NODE_IPADDR="+launcherAddress)
		}
	}
}
