package launcher

import (
	"os"

	"glaunch/launcher/internal/job"
	"glaunch/pmi/node"
)

const version = "0.1.0"

// reply is the answer to a command line that only asks a question.
func (l *launcher) reply() string {
	switch {
	case l.invocation.Version && l.console.name == "srun":
		return job.SrunVersion(os.LookupEnv) + "\n"
	case l.invocation.Version:
		return "glaunch " + version + "\n"
	case l.invocation.Step.MPI == "list":
		return node.Offers
	}
	return l.invocation.Reply
}
