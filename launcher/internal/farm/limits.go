// Narrowing a farm to the launcher's descriptors and processes.

package farm

import (
	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

const (
	mostSteps = 4096 // that the launcher itself follows at once

	ownDescriptors     = 40
	descriptorsPerItem = 5 // two spools, two output files, and the ledger's channel
	descriptorsPerTask = 4
	ownThreads         = 12 // with the proxy's
	processesPerTask   = 2  // it is often a shell and its child

	// MostProcesses is as many as a farm can use.
	MostProcesses = mostSteps*processesPerTask + ownThreads
)

// limits is what the launcher has left for its items.
type limits struct {
	local       bool // it forks their tasks itself
	descriptors int
	processes   int // 0 is no limit
}

func readLimits(config *Config) limits {
	found := limits{local: config.Local, descriptors: max(process.RoomForDescriptors(1<<30)-ownDescriptors, 1)}
	if config.Local && config.Processes < MostProcesses {
		found.processes = max(config.Processes-ownThreads, 1)
	}
	return found
}

// shareOf returns how much one such step takes of the limit that it would reach first, and names that limit.
func (l limits) shareOf(plan engine.Plan) (share float64, limit string) {
	descriptors := descriptorsPerItem + len(plan.Nodes)
	if l.local {
		descriptors = descriptorsPerItem + descriptorsPerTask*plan.Tasks
	}
	share, limit = float64(descriptors)/float64(l.descriptors), "ulimit -n"
	if processes := float64(processesPerTask*plan.Tasks) / float64(l.processes); l.processes > 0 && processes > share {
		return processes, "ulimit -u"
	}
	return share, limit
}

// shareOfLink is what a block on another node takes: its link, and at times a spool.
func (l limits) shareOfLink() float64 { return 1.25 / float64(l.descriptors) }
