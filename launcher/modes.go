package launcher

// This file lists the modes that are for glaunch itself and its installer.

import (
	"fmt"
	"os"

	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/agent/coordinator"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

// serveMode runs the mode that the first argument names, if any.
func serveMode(args []string) (status int, served bool) {
	var err error
	switch {
	case os.Getenv(slurm.WrapperProbe) != "":
		fmt.Println(slurm.WrapperProbe)
	case len(args) == 0:
		return 0, false
	case args[0] == coordinator.Mode:
		widenRuntime()
		err = coordinator.Run()
	case args[0] == agent.ShimMode:
		narrowRuntime()
		status, err = agent.RunShim()
	case args[0] == agent.Mode:
		widenRuntime()
		err = agent.Run()
	case args[0] == handover.Mode:
		narrowRuntime()
		err = handover.Hold()
	case args[0] == node.PrologMode && len(args) > 3:
		status = node.RunPrologs(args[1:3], args[3:])
	case args[0] == watchdogMode && len(args) == 3:
		err = cleanUpAfter(args[1], args[2])
	case args[0] == "--glaunch-man-page":
		_, err = os.Stdout.WriteString(options.ManPage())
	case args[0] == "--glaunch-bash-completion":
		_, err = os.Stdout.WriteString(options.BashCompletion())
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "glaunch: error:", text.Printable(err.Error()))
		return 1, true
	}
	return status, true
}
