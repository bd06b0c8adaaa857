package slurm

// This file makes a process one of a job's, for --jobid.

import (
	"os"
	"strings"
)

// Enter gives this process the variables of a running job of the user's, and returns that job's number.
// It returns "" and changes nothing for any other job, and for a heterogeneous one.
func (c Client) Enter(id string) string {
	if !IsJobID(id) {
		return ""
	}
	job, _ := c.LookUp(id) // the real srun then has the error
	if job == nil || job.UID != os.Geteuid() || job.State != "RUNNING" || strings.Contains(job.Shown, "+") {
		return ""
	}
	for _, setting := range os.Environ() {
		if hasAnyPrefix(setting, "SLURM_JOB_", "SLURM_HET_", "SLURM_STEP", "SLURM_ARRAY_", "SLURM_RESTART_COUNT=", "SLURMD_NODENAME=", "GLAUNCH_CPUS=") {
			name, _, _ := strings.Cut(setting, "=")
			_ = os.Unsetenv(name) // fails for no name
		}
	}
	for name, value := range map[string]string{"SLURM_JOB_ID": job.ID, "SLURM_JOBID": job.ID, "SLURM_JOB_NODELIST": job.Nodes, "SLURM_NODELIST": job.Nodes} {
		_ = os.Setenv(name, value)
	}
	return job.ID
}
