package slurm

// This file runs a command inside a job from outside it, as a short step beside the job's own.

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"glaunch/launcher/internal/cluster/gpu"
	"glaunch/launcher/internal/sys/process"
)

// The names of the Slurm steps that glaunch starts for itself.
const (
	AgentStepName = "glaunch"
	VisitStepName = "glaunchctl"
)

// Visit prepares srun to run this program in a running job of the user's own. options go to srun, and args to the program.
func (c Client) Visit(id string, options, args []string) (srun process.Command, err error) {
	job, err := c.LookUp(id)
	switch {
	case err != nil:
		return srun, err
	case job == nil:
		return srun, fmt.Errorf("there is no job %s; squeue --me lists yours", id)
	case job.UID != os.Geteuid():
		return srun, fmt.Errorf("job %s belongs to %s, and only its owner can see or steer its steps", id, job.User)
	case job.State != "RUNNING":
		return srun, fmt.Errorf("job %s is not running, but %s; after a job, only history has its steps", id, job.State)
	}
	path, err := FindSrun(c.Env)
	if err != nil {
		return srun, err
	}
	self, err := os.Executable()
	if err != nil {
		return srun, err
	}
	if strings.Contains(job.Shown, "+") {
		options = append(options, "--het-group=0")
	}
	srun.Path, srun.Args = path, slices.Concat([]string{
		"srun", "--jobid=" + job.ID, "--job-name=" + VisitStepName, "--nodelist=" + job.Host, "--nodes=1", "--ntasks=1", "--overlap", "--whole",
		"--mem=0", "--gres=none", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet", "--quit-on-interrupt",
	}, options, []string{self}, args)
	srun.Env = slices.DeleteFunc(os.Environ(), describesAnotherJob)
	return srun, nil
}

// ForgetVisit removes the variables of the visit's own step, which would hold the steps that it starts to one node.
func (c Client) ForgetVisit() {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); describesAnotherJob(setting) && !slices.Contains([]string{"SLURM_JOB_ID", "SLURM_JOBID", "SLURMD_NODENAME"}, name) {
			_ = os.Unsetenv(name) // fails for no name
		}
	}
	jobs, _ := c.Queue([]string{"JobID", "NodeList"}, "--jobs="+c.Env.JobID()) // the steps run without the variable too
	for _, job := range jobs {
		if job[0] == c.Env.JobID() {
			_ = os.Setenv("SLURM_JOB_NODELIST", job[1])
		}
	}
}

// describesAnotherJob keeps only the way to the cluster, since the caller may be in a job or a rehearsal of its own.
func describesAnotherJob(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	if strings.HasPrefix(name, "GLAUNCH_") {
		return name != srunVariable && name != "GLAUNCH_STATE_DIR"
	}
	return shapesAStep(name) && !hasAnyPrefix(name, "SLURM_CONF", "SLURM_JWT", "SLURM_SACK") ||
		name == "HIP_VISIBLE_DEVICES" || slices.Contains(gpu.SlurmsVariables(), name)
}
