// Package handover gives the real srun the steps that only it can run.
package handover

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	variable  = "GLAUNCH_HANDOVER"
	quietWait = 5 * time.Second
	// matchedVersion is the release of Slurm whose srun glaunch follows.
	matchedVersion = "slurm 26.05.3"
)

// Call is one command line that may be on its way to the real srun.
type Call struct {
	Args       []string // without the program's name
	Invocation *options.Invocation
	Env        slurm.Env
	Supervisor *process.Supervisor
	Console    *text.Console
}

// PassOn replaces this process with the real srun if it is outside any job, since a
// command line for srun is then one that makes an allocation. It returns nil if it is not for srun to run.
func (c Call) PassOn() error {
	if job.KindOf(c.Env) != job.Machine || c.Env.Get("GLAUNCH_JOB_ID") != "" {
		return nil
	}
	if srun, err := slurm.FindSrun(c.Env); err == nil {
		return c.become(srun, c.Args)
	}
	return nil
}

// Reasons lists why only the real srun can run the step, as far as that shows before the job is found.
func (c Call) Reasons() ([]string, error) {
	reasons := slices.Clone(c.Invocation.NeedsSlurm)
	switch wish := c.Env.Get(variable); {
	case wish != "" && wish != "always":
		return nil, fmt.Errorf("%s is %.40q; set it to always, or unset it", variable, wish)
	case c.Invocation.Unknown != nil:
		reasons = append(reasons, c.Invocation.Unknown.Error())
	case c.isForAnotherJob():
		reasons = append(reasons, fmt.Sprintf("--jobid %.40q is not the job that this shell is in", c.Invocation.Step.JobID))
	case wish != "":
		reasons = append(reasons, variable+" is always")
	}
	return reasons, nil
}

// SiteReasons lists those that come from the site's settings.
func (c Call) SiteReasons(site *slurm.Site) []string {
	return slices.Concat(site.ReasonsToHandOver(), c.mpiReasons(site))
}

func (c Call) isForAnotherJob() bool {
	id := c.Invocation.Step.JobID
	return id != "" && id != c.Env.Get("SLURM_JOB_ID") && id != c.Env.LeaderID()
}

// Run has the real srun run the step, once glaunch's steps are out of its way, and exits with its status. It returns only to refuse the step.
func (c Call) Run(reasons []string) error {
	why := strings.Join(reasons, "; ")
	srun, err := c.realSrun()
	switch {
	case err != nil && c.Invocation.Unknown != nil:
		return c.Invocation.Unknown
	case err != nil:
		return fmt.Errorf("%s, and %w", why, err)
	}
	c.Console.Notice("handing this step to " + srun + ": " + why)
	if c.Invocation.Step.Stall.Limit > 0 {
		c.Console.Warning("GLAUNCH_STALL does not apply to a step of the real srun")
	}
	if c.isForAnotherJob() {
		return c.become(srun, c.Args)
	}
	status, err := c.runInJob(srun)
	if err != nil {
		return err
	}
	c.Console.Flush(text.MessageLimit)
	os.Exit(status)
	return nil
}

func (c Call) realSrun() (string, error) {
	switch kind := job.KindOf(c.Env); {
	case kind == job.Rehearsal:
		return "", errors.New("a rehearsal has no Slurm to hand the step to")
	case kind != job.Slurm && !c.isForAnotherJob():
		return "", errors.New("this is no Slurm job; run it under sbatch or salloc")
	case c.Invocation.Step.Farm.List != "":
		return "", errors.New("the real srun has no --each")
	case c.Invocation.Step.Report || c.Invocation.Step.Stall.Limit > 0 && c.Env.Get("GLAUNCH_STALL") == "":
		return "", errors.New("the real srun has neither --stall nor --report; leave them out")
	}
	return slurm.FindSrun(c.Env)
}

func (c Call) become(srun string, args []string) error {
	c.Console.Flush(text.MessageLimit)
	return fmt.Errorf("cannot run %s: %w", srun, c.Supervisor.Exec(srun, append([]string{"srun"}, args...), os.Environ()))
}

// SrunVersion answers "srun --version". mpirun chooses its options by it, so outside
// a job, where the real srun gets those options, it is that one's answer.
func (c Call) SrunVersion() string {
	srun, err := slurm.FindSrun(c.Env)
	if err != nil || job.KindOf(c.Env) != job.Machine {
		return matchedVersion
	}
	answer, err := c.Supervisor.Output(process.Command{Path: srun, Args: []string{srun, "--version"}, Env: os.Environ()}, quietWait)
	if words := strings.Fields(string(answer)); err == nil && len(words) == 2 {
		return "slurm " + words[1]
	}
	return matchedVersion
}
