package launcher

// This file holds the modes that are for glaunch itself and its installer.

import (
	"os"

	"glaunch/launcher/internal/job"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
)

func serveHiddenMode(args []string) (status int, served bool) {
	switch {
	case len(args) > 2 && args[0] == share.PrologMode:
		return share.RunProlog(args[1], args[2:]), true
	case len(args) == 4 && args[0] == watchdogMode:
		return cleanUpAfter(args[1], args[2], args[3]), true
	case len(args) == 1 && args[0] == "--glaunch-man-page":
		return printForInstaller(options.ManPage()), true
	case len(args) == 1 && args[0] == "--glaunch-bash-completion":
		return printForInstaller(options.BashCompletion()), true
	}
	return job.Serve(args)
}

func printForInstaller(text string) (status int) {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return 1
	}
	return 0
}
