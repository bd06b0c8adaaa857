package slurm

import (
	"slices"
	"strings"
)

// DescribesAStep tells the variables that srun sets from one step's own options, layout and connections.
// What the agents' step has in them is of no use to any other. Its GRES other than GPUs are the job's, which most steps repeat.
func DescribesAStep(name string) bool {
	if rest, isSlurms := strings.CutPrefix(name, "SLURM_"); isSlurms {
		return rest != "STEP_NICS" && hasAnyPrefix(rest, "CPU_BIND", "MEM_", "SRUN_", "PTY_", "PMI", "MPI_", "TRES_", "GPU", "CPUS_", "NTASKS", "HET_", "PACK_",
			"JOB_NODELIST", "JOB_NUM_NODES", "JOB_CPUS_PER_NODE", "JOB_ID", "RLIMIT_", "DIST", "STEP_") || slices.Contains([]string{
			"STEPID", "PROCID", "LOCALID", "NODEID", "NODELIST", "NNODES", "NPROCS", "GTIDS", "TASK_PID", "TASKS_PER_NODE", "THREADS_PER_CORE",
			"JOBID", "JOB_NAME", "JOB_GPUS", "LAUNCH_NODE_IPADDR", "UMASK", "OVERLAP", "WHOLE", "EXACT", "NO_KILL", "OOM_KILL_STEP", "KILL_BAD_EXIT",
			"EXPORT_ENV", "SCRIPT_CONTEXT", "PROPAGATE", "SUBMIT_DIR", "SUBMIT_HOST", "WAIT", "GRES", "PRIO_PROCESS",
		}, rest)
	}
	return shapesAStep(name) || slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name)
}
