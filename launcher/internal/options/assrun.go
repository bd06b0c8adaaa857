package options

// This file takes back, for a script that calls glaunch as srun, the differences that could change its result.

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/engine"
)

// MatchSrun makes the step do as the site's srun would, and returns where only that srun can. release is 2605 for Slurm 26.05, or 0.
func (i *Invocation) MatchSrun(job *engine.Allocation, release int, getenv func(string) (string, bool)) (reasons []string) {
	i.Step.AsSrun = true
	i.Step.TimeLimit = (i.Step.TimeLimit + time.Minute - 1).Truncate(time.Minute)
	for index := range i.Components {
		component := &i.Components[index]
		request := &component.Request
		if request.Memory == (engine.MemoryRequest{}) {
			request.Memory = request.JobMemory
		}
		request.GPUs.EnforceBinding = false
		switch variable := request.CPUsPerTask.Variable; {
		case variable == "SLURM_CPUS_PER_TASK" && 0 < release && release < 2311:
			request.CPUsPerTask = engine.Count{}
		case variable == "SRUN_CPUS_PER_TASK" && release >= 2311 && environment(getenv).value("SLURM_CPUS_PER_TASK") != environment(getenv).value(variable):
			reasons = appendNew(reasons, "this srun does not read SRUN_CPUS_PER_TASK")
		}
		if what := component.srunsOwnWay(job, getenv); what != "" {
			reasons = appendNew(reasons, "srun has its own way with "+what)
		}
	}
	return reasons
}

// srunsOwnWay names a part of the command line that glaunch reads differently on purpose, or is empty.
func (c *Component) srunsOwnWay(job *engine.Allocation, getenv environment) string {
	request, gpus := &c.Request, &c.Request.GPUs
	_, hasOverlap := getenv("SLURM_OVERLAP")
	_, inheritedShare, bindsPerTask := strings.Cut(getenv.value("SLURM_TRES_BIND"), "per_task:")
	countsTasks := request.Tasks.Given() || request.TasksPerNode.Given()
	switch {
	case !countsTasks && gpus.TasksPerGPU.Given() && request.CPUsPerTask.Given():
		return "--ntasks-per-gpu and -c without -n"
	case !countsTasks && gpus.Total.Given() && gpus.PerTask.Given():
		return "-G and --gpus-per-task without -n"
	case bindsPerTask && gpus.PerTask.Given() && request.GPUBind.Mode == engine.GPUBindUnnamed && inheritedShare != strconv.Itoa(gpus.PerTask.Value):
		return "a --gpus-per-task other than the job's"
	case request.GPUBind.Mode == engine.GPUBindList && !job.Defaults.ConfinesDevices && !countsGPUsFromZero(gpus, job):
		return "the ids of --gpu-bind where devices are not confined"
	case mayOverfill(request, job):
		return "--ntasks-per-node when tasks are packed or dealt in planes"
	case hasOverlap && request.Sharing == engine.Booked:
		return "SLURM_OVERLAP when it is switched off"
	case slices.ContainsFunc([]string{c.Input, c.Output, c.Error}, isOddToSrun):
		return `a file name that has "%%" or starts with "all" or "-"`
	}
	return ""
}

// countsGPUsFromZero reports whether ids among the step's GPUs are sure to be the node's ids too.
func countsGPUsFromZero(gpus *engine.GPURequest, job *engine.Allocation) bool {
	isTyped := func(count engine.Count) bool { return count.Given() && !count.Inherited() }
	return !isTyped(gpus.Total) && !isTyped(gpus.PerNode) && !gpus.PerTask.Given() && !slices.ContainsFunc(job.Nodes, func(node engine.Node) bool {
		return !node.GPUs.Empty() && node.Machine.GPUs[node.GPUs.Last()].SlurmID != node.GPUs.Len()-1
	})
}

// mayOverfill reports whether srun could put more tasks on a node than --ntasks-per-node.
func mayOverfill(request *engine.Request, job *engine.Allocation) bool {
	distribution, cpus := request.Distribution, max(request.CPUsPerTask.Value, 1)
	packs := distribution.Packing == engine.Pack || distribution.Packing == engine.DefaultPacking && job.Defaults.PackNodes
	return request.TasksPerNode.Given() && len(job.Nodes) > 1 && (packs && cpus > 1 || distribution.Nodes == engine.Plane) &&
		slices.ContainsFunc(job.Nodes, func(node engine.Node) bool { return node.CPUs.Len() >= (request.TasksPerNode.Value+1)*cpus })
}

func isOddToSrun(name string) bool {
	return strings.Contains(name, "%%") || name != "all" && strings.HasPrefix(name, "all") || name != "-" && strings.HasPrefix(name, "-")
}
