package slurm

// This file guesses whether a job was submitted with --no-kill, which the controller does not show.

import (
	"regexp"

	"glaunch/launcher/internal/sys/process"
)

// IsKnownToOutliveNodes looks in the job's variables and its script, and in the command line that newer releases keep.
func IsKnownToOutliveNodes(env Env, supervisor *process.Supervisor, id string) bool {
	for _, name := range []string{"SBATCH_NO_KILL", "SALLOC_NO_KILL"} {
		if value, set := env(name); set && value != "off" {
			return true
		}
	}
	c, option := Client{env, supervisor}, regexp.MustCompile(`(?m)(^#SBATCH|SubmitLine=).*\s(-k|--no-kill)(\s|$)`)
	return c.show("the script", c.patience(), option.MatchString, "write", "batch_script", id, "-").err == nil ||
		c.show("the job", c.patience(), option.MatchString, "show", "job", id).err == nil
}
