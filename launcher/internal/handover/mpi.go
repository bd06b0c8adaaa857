package handover

import (
	"fmt"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/pmi/node"
)

// mpiReasons lists why only the real srun can serve the step's MPI.
func (c Call) mpiReasons(site *slurm.Site) (reasons []string) {
	step := &c.Invocation.Step
	if wish := c.Env.Get("GLAUNCH_MPI"); site.MPI != "" && step.MPI == "" && (wish == "" || wish == "site") {
		reasons = append(reasons, fmt.Sprintf("the site's MpiDefault=%s needs Slurm's plugin, unless --mpi names another", site.MPI))
	}
	// Where there is no srun to go to, tasks lose the variable, and Intel MPI speaks PMI-1 by itself.
	if node.IsSlurmsPMI1(c.Env.Get(node.IntelLibraryVariable)) && job.KindOf(c.Env) == job.Slurm && step.Farm.List == "" {
		reasons = append(reasons, node.IntelLibraryVariable+" names Slurm's PMI-1 library, which speaks to srun alone; unset it to run the step here")
	}
	return reasons
}
