package launcher

import (
	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/protocol"
	"glaunch/pmi/node"
)

// reply is the answer to a command line that only asks a question.
func (l *launcher) reply(call handover.Call) string {
	switch {
	case l.invocation.Version && l.name == "srun":
		return call.SrunVersion() + "\n"
	case l.invocation.Version:
		return "glaunch " + protocol.Release + "\n"
	case l.invocation.Step.MPI == "list":
		return node.Offers
	}
	return l.invocation.Reply
}
