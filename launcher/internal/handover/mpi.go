package handover

import (
	"fmt"

	"glaunch/launcher/internal/slurm"
)

// mpiReasons lists why only the real srun can serve the step's MPI.
func (c Call) mpiReasons(site *slurm.Site) []string {
	if site.MPI == "" || c.Invocation.Step.MPI != "" {
		return nil
	}
	return []string{fmt.Sprintf("the site's MpiDefault=%s needs Slurm's plugin, unless --mpi names another", site.MPI)}
}
