// Package route decides, once for a command line, who starts its tasks. A run and a dry run follow the same decision.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	Srun     Executor = "srun"         // as glaunch's child, with an entry in the job's ledger
	Other    Executor = "srun instead" // in glaunch's place: the step is no part of this shell's job
)

// Route is the decision.
type Route struct {
	Executor Executor
	Job      *job.Job // for Launcher and Agents
	Srun     string   // the real one's path, for the others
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
		return c.toSrun(reasons)
	}
	found, err := c.Find()
	if err == nil {
		reasons, err = c.jobsReasons(found)
	}
	switch {
	case err != nil:
		return Route{}, err
	case len(reasons) > 0:
		return c.toSrun(reasons)
	}
	chosen := Route{Executor: Launcher, Job: found, Warnings: slices.Concat(found.Warnings, c.Invocation.Warnings)}
	if found.Agents != nil {
		chosen.Executor = Agents
	}
	return chosen, found.CheckAllocationOptions(c.Invocation.NeedsAllocation)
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
	for _, rule := range c.Rules {
		reasons = append(reasons, rule(c, found)...)
	}
	return reasons, err
}

func (c *Call) isForAnotherJob() bool {
	id := c.Invocation.Step.JobID
	return id != "" && id != c.Env.Get("SLURM_JOB_ID") && id != c.Env.LeaderID()
}

// IsForced tells whether the user wants every step handed over.
func IsForced(env slurm.Env) bool { return env.Get(variable) != "" }

func (c *Call) toSrun(reasons []string) (chosen Route, err error) {
	chosen = Route{Executor: Srun, Why: strings.Join(reasons, "; ")}
	if c.isForAnotherJob() {
		chosen.Executor = Other
	}
	if chosen.Executor == Srun || !job.IsOutside(c.Env) {
		err = job.CheckSrun(c.Env)
	}
	if err == nil {
		chosen.Warnings, err = c.checkOwnOptions()
	}
	if err == nil {
		err = c.checkMpiexec()
	}
	if err == nil {
		chosen.Srun, err = c.FindSrun()
	}
	switch {
	case err == nil:
		return chosen, nil
	case c.Invocation.Unknown != nil:
		return Route{}, c.Invocation.Unknown
	}
	return Route{}, fmt.Errorf("%s, and %w", chosen.Why, err)
}

// checkOwnOptions refuses what the real srun would not do. A variable is meant for all of a script's steps, so it only gets a warning.
func (c *Call) checkOwnOptions() (warnings []string, err error) {
	if c.Invocation.Step.Farm.List != "" {
		return nil, errors.New("the real srun has no --each")
	}
	for _, given := range c.Invocation.Step.Plugins {
		if given.Variable == "" {
			return nil, fmt.Errorf("the real srun has no --%s; leave it out", given.Name)
		}
		warnings = append(warnings, given.Variable+" does not apply to a step of the real srun")
	}
	return warnings, nil
}

// checkMpiexec refuses to leave it to the site's default whether glaunch-mpiexec's ranks form one job.
func (c *Call) checkMpiexec() error {
	isChosen := cmp.Or(c.Env.Get("SLURM_MPI_TYPE"), "none") != "none" || c.Env.Get("I_MPI_PMI_LIBRARY") != ""
	if c.Env.Get(options.MpiexecVariable) == "" || isChosen {
		return nil
	}
	return errors.New("the real srun may start the ranks as separate jobs; set SLURM_MPI_TYPE to their library's, such as pmi2 or pmix")
}
