package launcher

// This file lists the modes that are for glaunch itself and its installer.

import (
	"fmt"
	"os"

	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/agent/coordinator"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/plugins/prolog"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/log"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// serveMode runs the mode that the first argument names, if any.
func serveMode(args []string) (status int, served bool) {
	var err error
	switch {
	case os.Getenv(slurm.WrapperProbe) != "":
		fmt.Println(slurm.WrapperProbe)
	case len(args) == 0 && os.Getenv(handover.StepVariable) != "":
		fmt.Print(handover.TaskProlog(os.Getenv(handover.StepVariable)))
	case len(args) == 0:
		return 0, false
	case args[0] == protocol.CoordinatorMode:
		process.Widen()
		openLog("coordinator", nil)
		err = coordinator.Run()
	case args[0] == protocol.ShimMode:
		process.Narrow()
		openLog("shim", args[1:])
		status, err = agent.RunShim()
	case args[0] == protocol.AgentMode:
		process.Narrow()
		openLog("agent", nil)
		err = agent.Run(nodePlugins)
	case args[0] == prolog.Mode && len(args) > 3:
		status = prolog.Run(args[1:3], args[3:])
	case args[0] == share.ProxyMode && len(args) == 3:
		process.Narrow()
		err = share.RunProxy(args[1], args[2])
	case args[0] == watchdogMode && len(args) == 3:
		openLog("watchdog", nil)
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

// openLog takes the folder from an argument, if there is one. A daemon that cannot keep a log does without.
func openLog(role string, folder []string) {
	if len(folder) > 0 {
		_ = os.Setenv(log.Variable, folder[0])
	}
	_ = log.Open(role)
}
