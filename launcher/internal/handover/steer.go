package handover

// This file keeps a step off the cores of glaunch's own tasks, which Slurm takes for free.

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

// steering lets the step see its whole nodes, which with -c only --overcommit does, and binds it to what is booked.
// It is nil where that is not needed, or cannot be
// said: srun takes one list for all nodes, and would share the GPUs of a step that overlaps.
func (c *child) steering() []string {
	plan := &c.try.Booking.Plan
	masks := masksOf(&plan.Nodes[0])
	cannot := func(placed engine.NodePlan) bool {
		return masks != masksOf(&placed) || !placed.GPUs.Empty() || placed.Tasks[0].CPUs.Empty()
	}
	if plan.Sharing != engine.Booked || len(plan.Components) > 1 || !plan.Components[0].Exact || slices.ContainsFunc(plan.Nodes, cannot) {
		return nil
	}
	steps, _ := c.Ledger.Steps() // without the list, the step runs as srun would run it
	if !slices.ContainsFunc(steps, c.isNativeNeighbour) {
		return nil
	}
	return []string{"--overlap", "--overcommit", "--cpu-bind=mask_cpu:" + masks, "--ntasks-per-node=" + strconv.Itoa(len(plan.Nodes[0].Tasks))}
}

func (c *child) isNativeNeighbour(other ledger.Step) bool {
	isShared := func(held engine.Holding) bool { return slices.Contains(c.try.Result.Nodes, held.Node) }
	return !other.HandedOver && !other.Overlap && other.State != ledger.Waiting && slices.ContainsFunc(other.Holdings, isShared)
}

func masksOf(placed *engine.NodePlan) string {
	var masks []string
	for _, task := range placed.Tasks {
		masks = append(masks, task.CPUs.Hex(1))
	}
	return strings.Join(masks, ",")
}
