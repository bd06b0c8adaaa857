package standin

// This file takes a request to a job: directly from inside it, and else in a short Slurm step.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
)

// ServeFlag has glaunchctl answer a stand-in's request. The reply follows it on a line, since a task prolog may print too.
const ServeFlag = "--glaunch-stand-in"

// Each query of another job costs the controller a step, so a call makes only so many.
const (
	mostVisits   = 64
	visitsAtOnce = 8
	visitLimit   = 2 * time.Minute
)

// Serve answers a request inside the job.
func Serve(asked string, client slurm.Client, stdout io.Writer) (status int) {
	var r request
	if json.Unmarshal([]byte(asked), &r) != nil {
		return 1
	}
	_, _ = io.WriteString(stdout, "\n"+ServeFlag) // Encode's write fails too
	if json.NewEncoder(stdout).Encode(serve(ownLedger(client), r)) != nil {
		return 1
	}
	return 0
}

func (c *call) isInside(job string) bool { return c.Env.JobID() != "" && job == c.Env.LeaderID() }

func (c *call) send(job string, r request) (answer reply, err error) {
	if c.isInside(job) {
		answer = serve(c.open, r)
	} else if answer, err = c.visit(job, r); err != nil {
		return answer, err
	}
	if answer.Failure != "" {
		err = errors.New(answer.Failure)
	}
	return answer, err
}

func (c *call) visit(job string, r request) (answer reply, err error) {
	asked, _ := json.Marshal(r) // plain data
	srun, err := c.Visit(job, []string{"--input=none", "--chdir=/"}, []string{ServeFlag, string(asked)})
	if err != nil {
		return answer, err
	}
	output, err := c.Supervisor.Output(srun, visitLimit)
	if _, answered, found := bytes.Cut(output, []byte("\n"+ServeFlag)); found {
		return answer, json.NewDecoder(bytes.NewReader(answered)).Decode(&answer)
	}
	return answer, fmt.Errorf("srun could not run glaunchctl there: %w", cmp.Or(err, io.ErrUnexpectedEOF))
}

// stepsOf returns the steps of those running jobs that have any. A job out of reach is left out, with a warning.
func (c *call) stepsOf(jobs []string, r request) map[string]*stepList {
	jobs = slices.Compact(slices.Sorted(slices.Values(jobs)))
	if len(jobs) > mostVisits {
		c.say(fmt.Sprintf("warning: %d of these jobs run glaunch, so they are shown as Slurm sees them; name at most %d with -j", len(jobs), mostVisits))
		jobs = slices.DeleteFunc(jobs, func(job string) bool { return !c.isInside(job) })
	}
	answers, failures, turns := make([]reply, len(jobs)), make([]error, len(jobs)), make(chan struct{}, visitsAtOnce)
	var asking sync.WaitGroup
	for index, job := range jobs {
		turns <- struct{}{}
		asking.Go(func() {
			answers[index], failures[index] = c.send(job, r)
			<-turns
		})
	}
	asking.Wait()
	lists := map[string]*stepList{}
	for index, job := range jobs {
		if failures[index] != nil {
			c.say(fmt.Sprintf("warning: glaunch's steps in job %s are out of reach: %v", job, failures[index]))
		} else if !answers[index].NoSteps || !r.Ended { // agents that are only just starting are hidden too
			lists[job] = newStepList(answers[index].Steps)
		}
		for _, note := range answers[index].Notes {
			c.say("warning: " + note)
		}
	}
	return lists
}

// slurmStep is a running step of the user's, as the controller knows it.
type slurmStep struct{ job, id, name, nodes, tasks, cpus, started string }

func (c *call) slurmSteps(selection ...string) (steps []slurmStep, err error) {
	fields := []string{"JobID", "StepID", "StepName", "Nodes", "NumTasks", "NumCPUs", "StartTime"}
	rows, err := c.Queue(fields, append(selection, "--steps", "--user="+ownUID())...)
	for _, row := range rows {
		steps = append(steps, slurmStep{row[0], stepOf(row[1]), row[2], row[3], row[4], row[5], row[6]})
	}
	return steps, err
}

// withAgents keeps those of the jobs in which glaunch is at work.
func (c *call) withAgents(jobs []string) (kept []string, err error) {
	if !slices.ContainsFunc(jobs, func(job string) bool { return !c.isInside(job) }) {
		return jobs, nil
	}
	steps, err := c.slurmSteps()
	active := map[string]bool{}
	for _, s := range steps {
		active[s.job] = active[s.job] || s.name == slurm.AgentStepName
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job string) bool { return !active[job] && !c.isInside(job) }), err
}

func ownUID() string { return strconv.Itoa(os.Geteuid()) }
