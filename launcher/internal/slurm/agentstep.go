package slurm

// This file words the step that starts the agents.

import (
	"strconv"
	"strings"
)

// StepGroups splits nodes of a job into those that one step can span with all their GPUs. Slurm 22.05 refuses a --gres
// above the job's smallest count of one type on one node, and gives an overlapping step only part of a total.
func StepGroups(shares, job []NodeAllocation) (groups [][]NodeAllocation) {
	fewest, common := fewestGPUs(job), map[int]int{}
	for _, share := range shares {
		index, found := common[share.HetGroup]
		if richer := share.GPUs > fewest[share.HetGroup]; richer || !found {
			if index, groups = len(groups), append(groups, nil); !richer {
				common[share.HetGroup] = index
			}
		}
		groups[index] = append(groups[index], share)
	}
	return groups
}

// fewestGPUs is by component.
func fewestGPUs(job []NodeAllocation) map[int]int {
	fewest := map[int]int{}
	for _, share := range job {
		least := share.GPUs
		for _, held := range share.Held {
			if held.isGPU() {
				least = min(least, count(held.Amount))
			}
		}
		if known, found := fewest[share.HetGroup]; !found || least < known {
			fewest[share.HetGroup] = least
		}
	}
	return fewest
}

// AgentOptions asks srun for one task on each of a group's nodes that sees all of
// the job there, keeps no other step waiting, and outlasts the failure of another.
func AgentOptions(group, job []NodeAllocation) []string {
	count := strconv.Itoa(len(group))
	options := []string{
		"--job-name=glaunch", "--nodelist=" + nodeList(group), "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--overlap", "--whole", "--mem=0", "--cpu-bind=none", "--mpi=none",
		"--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--export=ALL", "--chdir=/",
	}
	if job[len(job)-1].HetGroup > 0 {
		options = append(options, "--het-group="+strconv.Itoa(group[0].HetGroup))
	}
	if group[0].GPUs > 0 {
		options = append(options, gresOptions(group[0], fewestGPUs(job)[group[0].HetGroup])...)
	}
	return options
}

// gresOptions names the GPUs, since a step that does not gets only those that the job asked for.
// A step that names some GRES gets no others, so it repeats the rest of the job's request.
func gresOptions(own NodeAllocation, fewestGPUs int) (options []string) {
	var perNode []string
	if own.GPUs > fewestGPUs {
		options = append(options, "--gpus="+strconv.Itoa(own.GPUs))
	} else {
		perNode = append(perNode, "gpu:"+strconv.Itoa(own.GPUs))
	}
	for _, asked := range own.Asked {
		if !asked.isGPU() {
			perNode = append(perNode, asked.option())
		}
	}
	if len(perNode) > 0 {
		options = append(options, "--gres="+strings.Join(perNode, ","))
	}
	return options
}
