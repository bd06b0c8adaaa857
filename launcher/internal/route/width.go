package route

// This file sends the widest steps to Slurm, which reaches its nodes through a tree. glaunch links to each one.

import (
	"fmt"
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

const (
	widthVariable = "GLAUNCH_WIDEST_STEP"
	widestStep    = 2048 // nodes
	// otherDescriptors is what a launcher needs beside its links.
	otherDescriptors = 32
)

// widthReasons says whether a step of a Slurm job has too many nodes. A farm's items are never handed over.
func (c *Call) widthReasons(job *engine.Allocation) ([]string, error) {
	widest := widestStep
	if given := c.Env.Get(widthVariable); given != "" {
		var err error
		widest, err = strconv.Atoi(given)
		if err != nil || widest < 1 {
			return nil, fmt.Errorf("%s is %.40q; give a number of nodes, or unset it", widthVariable, given)
		}
	}
	limit := "glaunch runs at most %d (" + widthVariable + ")"
	if len(job.Nodes) > otherDescriptors {
		if room := process.RoomForDescriptors(widest+otherDescriptors) - otherDescriptors; room < widest {
			widest, limit = room, "the hard ulimit -n leaves links for %d"
		}
	}
	if len(job.Nodes) <= widest || c.Invocation.Step.Farm.List != "" {
		return nil, nil
	}
	plan, _ := engine.Place(*job, c.requests(), engine.Usage{}) // a step that cannot be placed is refused when it is booked
	if len(plan.Nodes) <= widest {
		return nil, nil
	}
	return []string{fmt.Sprintf("it has %d nodes, and "+limit, len(plan.Nodes), widest)}, nil
}
