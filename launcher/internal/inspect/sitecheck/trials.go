package sitecheck

// This file chooses steps that fit the job, and stay small however large it is.

import (
	"fmt"
	"slices"
	"strings"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
)

const (
	mostNodes        = 2
	mostTasksPerNode = 4
	mostDefaultCPUs  = 1024 // in a larger job, the step with no options is left out
)

// A trial is one command line.
type trial struct {
	options     []string
	lowerLimits bool // the caller's limits and umask are made unlike any node's
}

func (t trial) String() string {
	line := strings.Join(t.options, " ")
	switch {
	case t.lowerLimits:
		return line + " (under lower limits)"
	case line == "":
		return "(no options)"
	}
	return line
}

// trialsFor names the nodes of every step that leaves some out, since each launcher takes turns among them.
func trialsFor(job []slurm.NodeAllocation, threadsPerCore int) (trials []trial) {
	add := func(format string, values ...any) {
		next := trial{options: strings.Fields(fmt.Sprintf(format, values...))}
		if !slices.ContainsFunc(trials, func(earlier trial) bool { return earlier.String() == next.String() }) { // as with one CPU a node
			trials = append(trials, next)
		}
	}
	job = slices.DeleteFunc(slices.Clone(job), func(node slurm.NodeAllocation) bool { return node.HetGroup > 0 })
	var names []string
	jobCPUs, cpus, gpus := 0, mostTasksPerNode, job[0].GPUs
	for index, node := range job {
		slots := node.TaskSlots(threadsPerCore)
		jobCPUs += slots
		if index < mostNodes {
			names, cpus, gpus = append(names, node.Node), max(min(cpus, slots), 1), min(gpus, node.GPUs)
		}
	}
	spread := func(tasksPerNode int) string {
		return fmt.Sprintf("-N%d -n%d -w %s", len(names), len(names)*tasksPerNode, hostlist.Compress(names))
	}
	alone := "-N1 -n1 -w " + names[len(names)-1]

	add("%s", spread(1))
	if jobCPUs <= mostDefaultCPUs {
		add("")
	}
	add("%s -c1", spread(cpus))
	add("%s -c1 -m cyclic", spread(cpus))
	add("%s -c1 -m block:block", spread(cpus))
	add("%s -c1 --exact", alone)
	add("%s -c%d", spread(1), min(cpus, 2))
	add("%s --hint=nomultithread", spread(1))
	add("%s -c1 --cpu-bind=cores", spread(cpus))
	add("%s --cpu-bind=sockets --mem-bind=local", spread(1))
	add("%s --cpu-bind=none --export=CHECKED=yes", spread(1))
	trials = append(trials, trial{options: strings.Fields(spread(1)), lowerLimits: true})
	if gpus > 0 {
		add("%s --gres=gpu:1", alone)
		add("%s -c1 --gpus-per-task=1", spread(min(cpus, gpus)))
		add("%s -c1 --gpu-bind=closest", spread(cpus))
	}
	return trials
}
