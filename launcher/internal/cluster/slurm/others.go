package slurm

// This file lets an agent see the real srun's other steps on its node.

import (
	"os"
	"strconv"
	"strings"

	"glaunch/launcher/internal/sys/process"
)

// StepsOnNode lists the ids of the job's steps here, other than the caller's, the script's and the extern step.
// Each has a socket named NODE_JOB.STEP.
func (e Env) StepsOnNode(spoolDir string) (ids []string) {
	node := e.NodeName()
	if strings.Contains(spoolDir, "%") {
		host, _ := os.Hostname()
		spoolDir = strings.NewReplacer("%n", node, "%h", host).Replace(spoolDir)
	}
	entries, _ := os.ReadDir(spoolDir) // a site may keep it from its users
	for _, entry := range entries {
		rest, isSocket := strings.CutPrefix(entry.Name(), node+"_")
		job, rest, _ := strings.Cut(rest, ".")
		id, _, _ := strings.Cut(rest, ".")
		_, err := strconv.ParseInt(id, 10, 32) // the special steps' ids are larger
		if isSocket && err == nil && id != e.Get("SLURM_STEP_ID") && e.isComponent(job) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (e Env) isComponent(job string) bool {
	for group := range e.Number("SLURM_HET_SIZE") {
		if job == e.Get("SLURM_JOB_ID_HET_GROUP_"+strconv.Itoa(group)) {
			return true
		}
	}
	return job == e.Get("SLURM_JOB_ID")
}

// NodeIsIdle tells whether Slurm would start a step that takes all of the job's CPUs on this node now, by running one.
func (c Client) NodeIsIdle(hetGroup int) bool {
	srun, err := FindSrun(c.Env)
	if err != nil {
		return false
	}
	args := []string{
		"srun", "--job-name=" + AgentStepName, "--nodelist=" + c.Env.NodeName(), "--nodes=1", "--ntasks=1", "--whole", "--immediate=1",
		"--mem=0", "--gres=none", "--mpi=none", "--prolog=none", "--epilog=none",
	}
	if c.Env.heterogeneous() {
		args = append(args, "--het-group="+strconv.Itoa(hetGroup))
	}
	env := AgentEnvironment(os.Environ(), c.Env.LeaderID())
	_, err = c.Supervisor.Output(process.Command{Path: srun, Args: append(args, "true"), Env: env}, c.patience())
	return err == nil
}
