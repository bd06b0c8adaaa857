package queue

// This file keeps the real srun off the GPUs of glaunch's tasks. Slurm picks a step's GPUs itself, and knows only its own steps.

import (
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/process"
)

// unseenGPUs is the part of an entry that Slurm could give out again.
func (e *Entry) unseenGPUs() (held []engine.Holding) {
	for _, holding := range e.Holdings {
		if !e.Key.IsSlurms() && !holding.GPUs.Empty() {
			held = append(held, engine.Holding{Node: holding.Node, GPUs: holding.GPUs})
		}
	}
	return held
}

// takenFromSrun adds all GPUs of the nodes where Slurm could pick one that is in use. The step's ancestors do not count.
func (q *Queue) takenFromSrun(taken ledger.Tally, job *engine.Allocation, family process.StepKey) ledger.Tally {
	taken, unseen := slices.Clone(taken), slices.Clone(q.UnseenGPUs)
	unseen.Subtract(heldBy(q.ancestry(family))...)
	for index := range job.Nodes {
		if node := &job.Nodes[index]; !unseen.On(node.Name).GPUs.Empty() {
			taken.Add(engine.Holding{Node: node.Name, GPUs: node.GPUs})
		}
	}
	return taken
}

// claimAllGPUs keeps later steps from holding a waiter off for ever with the GPUs that it does not need.
func (d *demand) claimAllGPUs() {
	for index := range min(len(d.Claim), len(d.Room)) {
		if !d.Claim[index].GPUs.Empty() {
			d.Claim[index].GPUs = d.Room[index].GPUs
		}
	}
}
