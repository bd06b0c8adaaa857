package sitecheck

// This file decides which differences between two steps' tasks count.

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

const unset = "(unset)"

// Difference is a property that some ranks do not have alike. The values are those of the first of these ranks.
type Difference struct {
	Property string `json:"property"`
	Ranks    string `json:"ranks"`
	Srun     string `json:"srun"`
	Glaunch  string `json:"glaunch"`
}

func compare(srun, glaunch map[int]task, perStep map[string]bool) []Difference {
	if len(srun) != len(glaunch) {
		return []Difference{{"tasks", "all", strconv.Itoa(len(srun)), strconv.Itoa(len(glaunch))}}
	}
	ranks := map[string][]int{}
	for _, rank := range slices.Sorted(maps.Keys(srun)) {
		both := maps.Clone(srun[rank])
		maps.Copy(both, glaunch[rank])
		for property := range both {
			if differs(property, srun[rank].value(property), glaunch[rank].value(property), perStep[property]) {
				ranks[property] = append(ranks[property], rank)
			}
		}
	}
	differences := []Difference{}
	for _, property := range slices.Sorted(maps.Keys(ranks)) {
		first := ranks[property][0]
		differences = append(differences, Difference{property, text.Runs(ranks[property]), srun[first].value(property), glaunch[first].value(property)})
	}
	return differences
}

func (t task) value(property string) string {
	if value, set := t[property]; set {
		return value
	}
	return unset
}

func differs(property, srun, glaunch string, perStep bool) bool {
	name, isVariable := strings.CutPrefix(property, "$")
	switch {
	case srun == glaunch:
		return false
	case !isVariable:
		return true
	case isLaunchersOwn(name):
		return false
	case srun == unset && (strings.HasPrefix(name, "SLURM_") || name == "TMPDIR" || name == "CUDA_DEVICE_ORDER"):
		return false // glaunch sets what any release of srun does, and has CUDA number the GPUs as Slurm does
	case name == "SLURM_STEP_GPUS":
		// Where devices are confined, srun gives every task the first one's ids. The devices themselves are compared apart from this.
		return srun == unset || glaunch == unset || strings.Count(srun, ",") != strings.Count(glaunch, ",")
	case perStep:
		return srun == unset || glaunch == unset
	}
	return true
}

// isLaunchersOwn tells whether a variable belongs to one launcher's own workings, or is compared in another form.
func isLaunchersOwn(name string) bool {
	return slices.ContainsFunc(gpuVariables(), func(v gpuVariable) bool { return v.name == name }) || hasAnyPrefix(name, []string{
		"GLAUNCH_", "PMI_", "PMIX_", "MPIR_CVAR_PMI_", "OMPI_UNIVERSE_SIZE", "SLURM_PMI", "SLURM_MPI_TYPE", // the way to the process manager
		"SLURM_SRUN_COMM_", "SLURM_STEP_LAUNCHER_PORT", "SRUN_DEBUG", "SLURMD_DEBUG", // srun's link to its tasks
		"SLURM_UMASK", "SLURM_PRIO_PROCESS", "SLURM_RLIMIT_", "SLURM_PROPAGATE", // how srun sends what the kernel is asked for
		"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURMD_TRES_", // likewise
		"SLURM_JOB_CPUS_PER_NODE_PACK_GROUP_", // 22.05 sets this old name even in a job of one component
		"BASH_FUNC_sbatch",                    // keeps the offer of PMI out of jobs that a task submits
	})
}

// perStepVariables finds those that differ between two runs of one step, such as its id and a site's credentials for it.
func perStepVariables(first, second map[int]task) map[string]bool {
	perStep := map[string]bool{}
	for rank, properties := range first {
		for property, value := range properties {
			if strings.HasPrefix(property, "$") && second[rank].value(property) != value {
				perStep[property] = true
			}
		}
	}
	return perStep
}
