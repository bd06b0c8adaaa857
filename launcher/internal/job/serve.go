package job

// This file runs the hidden modes of the glaunch binary that a job with agents needs.

import (
	"fmt"
	"os"

	"glaunch/launcher/internal/agent"
)

// Serve runs the mode that args names, if any. args is without the program's name.
func Serve(args []string) (status int, served bool) {
	if len(args) == 0 {
		return 0, false
	}
	var err error
	switch args[0] {
	case agent.KeeperFlag:
		status, err = agent.RunKeeper()
	case agent.AgentFlag:
		err = agent.RunAgent()
	case agent.DetachFlag:
		err = agent.RunDetach(args[len(args)-1])
	case agent.HubFlag:
		agent.RunHub()
	case fenceFlag:
		runFence()
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "glaunch: error:", err)
		return 1, true
	}
	return status, true
}
