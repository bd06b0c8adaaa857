// Package route decides, once for a command line, who starts its tasks. A run and a dry run follow the same decision.
package route

import (
	"fmt"
	"slices"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
)

const variable = "GLAUNCH_HANDOVER"

// Executor is who forks a step's tasks.
type Executor string

// The executors.
const (
	Launcher Executor = "launcher"
	Agents   Executor = "agents"
	Srun     Executor = "srun"         // as glaunch's child, for a step that is otherwise like any other
	Other    Executor = "srun instead" // in glaunch's place, for a step that it cannot book
)

// Route is the decision.
type Route struct {
	Executor Executor
	Job      *job.Job // nil for Other
	Srun     string   // the real one's path, for Srun and Other
	Why      string   // only that can run the step; empty if the command line was meant for it
	Warnings []string
}

// Call is one command line.
type Call struct {
	Invocation *options.Invocation
	Env        slurm.Env
	AsSrun     bool
	// Find and FindSrun are job's functions of those names.
	Find     func() (*job.Job, error)
	FindSrun func() (string, error)
	// Rules list further reasons why only the real srun can run the step.
	Rules []func(*Call, *job.Job) []string
}

// PassOn is the route of a command line for srun outside any job, which is one that makes an allocation. It needs no Invocation.
func (c *Call) PassOn() (Route, bool) {
	if !c.AsSrun || !job.IsOutside(c.Env) || c.Env.Get("GLAUNCH_JOB_ID") != "" {
		return Route{}, false
	}
	srun, err := c.FindSrun()
	return Route{Executor: Other, Srun: srun}, err == nil
}

// Decide returns an error for a step that nobody can run. It looks for the job only if the command line leaves the choice open.
func (c *Call) Decide() (Route, error) {
	reasons, err := c.ownReasons()
	if err != nil {
		return Route{}, err
	}
	if len(reasons) > 0 {
		return c.toSrun(reasons, c.Find)
	}
	found, err := c.Find()
	if err != nil {
		return c.withoutJob(err)
	}
	reasons, err = c.jobsReasons(found)
	switch {
	case err != nil:
		return Route{}, err
	case len(reasons) > 0:
		return c.toSrun(reasons, func() (*job.Job, error) { return found, nil })
	}
	chosen := Route{Executor: Launcher, Job: found, Warnings: slices.Concat(found.Warnings, c.Invocation.Warnings)}
	if found.Agents != nil {
		chosen.Executor = Agents
	}
	return chosen, found.CheckAllocationOptions(c.Invocation.NeedsAllocation)
}

// withoutJob lets srun run what it can in a job that glaunch cannot use, as when the site refuses the agents.
func (c *Call) withoutJob(cause error) (Route, error) {
	_, err := c.FindSrun()
	if err != nil || job.CheckSrun(c.Env) != nil {
		return Route{}, cause
	}
	return c.toSrun([]string{cause.Error()}, func() (*job.Job, error) { return nil, cause })
}

func (c *Call) ownReasons() ([]string, error) {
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

func (c *Call) jobsReasons(found *job.Job) (reasons []string, err error) {
	if found.InSlurm {
		reasons, err = c.widthReasons(&found.Allocation)
	}
	reasons = append(reasons, found.Site.ReasonsToHandOver()...)
	if found.InSlurm && c.AsSrun {
		reasons = append(reasons, c.Invocation.MatchSrun(&found.Allocation, found.Site.Release, c.Env)...)
	}
	if found.Site.Slingshot && !c.Invocation.StaysOnOneNode() && !slurm.ShareVNIs(found.Allocation.Nodes) {
		reasons = append(reasons, "the job's agents started in several Slurm steps, and so have different Slingshot VNIs")
	}
	for _, rule := range c.Rules {
		reasons = append(reasons, rule(c, found)...)
	}
	return reasons, err
}

func (c *Call) isForAnotherJob() bool {
	id := c.Invocation.Step.JobID
	return id != "" && id != c.Env.Get("SLURM_JOB_ID") && id != c.Env.LeaderID()
}
