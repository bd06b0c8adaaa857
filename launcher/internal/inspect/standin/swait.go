package standin

// This file is swait. The real one would wait for the agents' step, which lasts as long as the job.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
)

// The real command's statuses.
const (
	swaitTimedOut = 1
	swaitFailed   = 2
)

// Slurm is asked about its own steps at growing intervals.
const (
	firstSlurmPause = 200 * time.Millisecond
	lastSlurmPause  = 5 * time.Second
)

func swaitSyntax() syntax { return syntax{"timeout=", "quiet Q", "verbose v"} }

func swait(c *call) error {
	args, err := swaitSyntax().parse(c.args)
	named := append(args.operands, c.Env.LeaderID())[0]
	limit, limitErr := strconv.ParseUint(cmp.Or(args.last("timeout").value, "0"), 10, 31)
	if err != nil || limitErr != nil || len(args.operands) > 1 || !slurm.IsJobID(named) {
		return errNotOurs
	}
	job, err := c.ownJob(named)
	if job == "" || err != nil {
		return errNotOurs
	}
	deadline := c.now.Add(cmp.Or(time.Duration(limit)*time.Second, 1<<62))
	for pause := firstSlurmPause; ; pause = min(pause*5/4, lastSlurmPause) {
		busy, err := c.awaitSteps(job, min(time.Until(deadline), visitLimit/2))
		switch {
		case err != nil:
			c.fail(swaitFailed, err.Error())
			return nil
		case !busy:
			return nil
		case !time.Now().Before(deadline):
			c.fail(swaitTimedOut, fmt.Sprintf("timed out after %d seconds", limit))
			return nil
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
}

// awaitSteps asks Slurm last, since a step in the ledger may leave an --async step there.
func (c *call) awaitSteps(job string, patience time.Duration) (busy bool, err error) {
	steps, err := c.stepsInJob(job)
	if err != nil {
		return false, err
	}
	if c.isInside(job) || slices.ContainsFunc(steps, slurmStep.isAgents) {
		answer, sendErr := c.send(job, request{Patience: patience})
		steps, err = c.stepsInJob(job)
		if slices.ContainsFunc(steps, slurmStep.isAgents) && sendErr != nil { // else the job has ended meanwhile
			return false, sendErr
		}
		busy = answer.Busy
	}
	return busy || slices.ContainsFunc(steps, func(s slurmStep) bool {
		return s.isNumbered() && !s.isAgents() && s.name != slurm.VisitStepName
	}), err
}
