package launcher

// This file is the one list of plugins. Hooks are called in this order.

import (
	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/plugins/cause"
	"glaunch/launcher/internal/plugins/memory"
	"glaunch/launcher/internal/plugins/mpi"
	"glaunch/launcher/internal/plugins/peak"
	"glaunch/launcher/internal/plugins/prolog"
	"glaunch/launcher/internal/plugins/realsrun"
	"glaunch/launcher/internal/plugins/report"
	"glaunch/launcher/internal/plugins/retries"
	"glaunch/launcher/internal/plugins/stall"
	"glaunch/launcher/internal/plugins/suspend"
	"glaunch/launcher/internal/plugins/timelimit"
	"glaunch/launcher/internal/plugins/torch"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
)

func stepPlugins() []step.Plugin {
	return []step.Plugin{
		mpi.Launcher(),
		torch.Launcher(),
		timelimit.Launcher(),
		stall.Launcher(),
		report.Launcher(),
		cause.Launcher(),   // after those that end a step, and before any that acts on its verdict
		prolog.Launcher(),  // so that the epilog follows all that is said about a try
		retries.Launcher(), // last, since it may wait long for the next
	}
}

func nodePlugins(host *node.Host) []node.Plugin {
	return []node.Plugin{
		realsrun.Node(),
		memory.Node(host), // before the others, so that they see who ran out of it
		cause.Node(),
		peak.Node(),
		timelimit.Node(),
		suspend.Node(),
		stall.Node(),
		report.Node(),
		prolog.Node(),
		mpi.Node(),
		torch.Node(),
		probe.Node(),
		lease.Node(stepPlugins),
	}
}

// routeRules send the steps that a plugin cannot serve to the real srun.
func routeRules() []func(*route.Call, *job.Job) []string {
	return []func(*route.Call, *job.Job) []string{mpi.ReasonsForSrun}
}
