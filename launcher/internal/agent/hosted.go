package agent

// This file is the agent's end of a step.

import (
	"cmp"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/wire"
)

type hostedStep struct {
	*agent
	link     *wire.Link
	outputs  credit
	orphaned chan struct{} // the launcher is gone
	ended    chan struct{}
}

func (a *agent) hostStep(link *wire.Link) {
	var given assignment
	if link.Receive(&given) != nil {
		return
	}
	h := &hostedStep{agent: a, link: link, outputs: make(credit, window), orphaned: make(chan struct{}), ended: make(chan struct{})}
	ready := make(chan struct{})
	tasks, err := h.prepare(&given, func(news node.Report) { <-ready; h.report(news) })
	accept(link, verdictOf(err))
	if close(ready); err != nil {
		link.Finish()
		return
	}
	if given.AtOnce && !link.HasHungUp() { // a dead launcher's step may have been swept before it was here to find
		tasks.Send(node.Order{Kind: node.Start})
	}
	h.obey(tasks)
	link.Close()
	close(h.orphaned)
	select {
	case <-h.ended:
	default:
		tasks.LoseLauncher()
		<-h.ended
	}
}

func (h *hostedStep) prepare(given *assignment, report node.Reporter) (node.Prepared, error) {
	var step node.Step
	if err := codec.Decode(given.Step, &step); err != nil {
		return nil, err
	}
	h.localize(&step, cmp.Or(h.link.PeerAddress(), h.address))
	tasks, err := h.runner.Load().Prepare(&step, &given.Part, &h.hardware, report)
	if err == nil && h.isRetired() { // asked last, so that a step either hears the job's SIGTERM or does not start
		tasks.Send(node.Order{Kind: node.Kill})
		return nil, errRetired
	}
	return tasks, err
}

// localize replaces what the caller's environment says of the caller's node, as Slurm's daemon would.
func (a *agent) localize(step *node.Step, launcherAddress string) {
	for index := range step.Programs {
		program := &step.Programs[index]
		if program.Env = withUsableTMPDIR(a.additions.apply(program.Env)); launcherAddress != unknownAddress {
			program.Env = append(program.Env, "SLURM_LAUNCH_NODE_IPADDR="+launcherAddress)
		}
	}
}

func (h *hostedStep) report(news node.Report) {
	if news.Kind == node.Ended {
		close(h.ended)
	}
	if !h.aborted.Load() && (news.Kind != node.Output || h.outputs.take(h.orphaned)) {
		h.link.Send(&upward{&news})
	}
}

// obey passes on the launcher's orders until it hangs up.
func (h *hostedStep) obey(tasks node.Prepared) {
	var inputs chan node.Order
	for {
		var message downward
		switch err := h.link.Receive(&message); {
		case err != nil:
			return
		case message.Order == nil:
			h.outputs.giveBack()
		case message.Order.Kind != node.Input:
			tasks.Send(*message.Order)
		default:
			if inputs == nil {
				inputs = make(chan node.Order, window)
				defer close(inputs)
				go h.feed(tasks, inputs)
			}
			inputs <- *message.Order
		}
	}
}

func (h *hostedStep) feed(tasks node.Prepared, inputs <-chan node.Order) {
	for input := range inputs {
		tasks.Send(input)
		h.link.Send(&upward{})
	}
}
