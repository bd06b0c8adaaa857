package slurm

// This file words the step that starts the agents.

import "strconv"

// StepGroups splits nodes of a job into those that one step can span with all their GPUs. Slurm 22.05 refuses
// a --gres above the count on the job's smallest node, and gives an overlapping step only part of a total.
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
		if known, found := fewest[share.HetGroup]; !found || share.GPUs < known {
			fewest[share.HetGroup] = share.GPUs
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
		options = append(options, gpuOption(group, job))
	}
	return options
}

// gpuOption names the GPUs, since a step that does not gets only those that the job asked for.
func gpuOption(group, job []NodeAllocation) string {
	own := group[0]
	if own.GPUs > fewestGPUs(job)[own.HetGroup] {
		return "--gpus=" + strconv.Itoa(own.GPUs)
	}
	return "--gres=gpu:" + strconv.Itoa(own.GPUs)
}
