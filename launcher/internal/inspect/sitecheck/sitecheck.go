// Package sitecheck runs the same small steps through srun and glaunch, and compares what their tasks got.
package sitecheck

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
)

// Report is the outcome of a check, in the form that --json prints.
type Report struct {
	Agree           bool     `json:"agree"`
	Job             string   `json:"job"`
	Slurm           string   `json:"slurm"`
	Srun            string   `json:"srun"`
	Glaunch         string   `json:"glaunch"`
	Steps           []Step   `json:"steps"`
	HandOvers       []string `json:"hand_overs"`
	UnknownSettings []string `json:"unknown_settings"`
	MPI             MPI      `json:"mpi"`
}

// Step is the outcome of one command line.
type Step struct {
	Options     string       `json:"options"`
	Verdict     Verdict      `json:"verdict"`
	HandedOver  bool         `json:"handed_over"`
	Note        string       `json:"note,omitempty"` // what a launcher that failed said
	Differences []Difference `json:"differences"`
}

// Verdict says whether the two launchers gave a step's tasks the same.
type Verdict string

// A step is skipped when srun does not run it, so that there is nothing to compare with.
const (
	Agrees  Verdict = "agrees"
	Differs Verdict = "differs"
	Skipped Verdict = "skipped"
)

// MPI is what each launcher offers to MPI libraries.
type MPI struct {
	Default   string   `json:"default"`
	Srun      []string `json:"srun"`
	Glaunch   []string `json:"glaunch"`
	PMIx      string   `json:"pmix,omitempty"` // the library that glaunch loads
	PMIxError string   `json:"pmix_error,omitempty"`
}

// Run checks the job that it is called in. probe is a command that calls Probe. progress is told of each step as it ends.
func Run(supervisor *process.Supervisor, probe []string, progress func(Step)) (Report, error) {
	env := slurm.Env(os.LookupEnv)
	if env.JobID() == "" {
		return Report{}, errors.New("check compares glaunch with srun, so it needs a Slurm job; try: salloc -N2 -n4 glaunchctl check")
	}
	srun, srunErr := slurm.FindSrun(env)
	glaunch, glaunchErr := helpers.Find("glaunch")
	facts, factsErr := slurm.Ask(env, supervisor, env.LeaderID())
	if err := errors.Join(srunErr, glaunchErr, factsErr); err != nil {
		return Report{}, err
	}
	survey, answered := slurm.SurveySite(env, supervisor)
	if !answered || !facts.Confirmed {
		return Report{}, fmt.Errorf("scontrol does not show job %s and the site's settings; check needs it on PATH, and the job running", env.JobID())
	}

	report := Report{
		Job: env.JobID(), Slurm: survey.Version, Srun: srun, Glaunch: glaunch,
		HandOvers: append([]string{}, facts.Site.ReasonsToHandOver()...), UnknownSettings: append([]string{}, survey.UnknownKeys...),
	}
	if facts.Site.MPI != "" {
		report.HandOvers = append(report.HandOvers, "the site's MpiDefault ("+facts.Site.MPI+") is srun's alone, in steps that have no --mpi")
	}
	caller := callerOf(supervisor, os.Environ())
	pair := comparison{srun: launcher{caller, srun}, glaunch: launcher{caller, glaunch}, probe: probe}
	for _, trial := range trialsFor(facts.Nodes, facts.ThreadsPerCore) {
		step := pair.try(trial)
		report.Steps = append(report.Steps, step)
		progress(step)
	}
	report.MPI = pair.findMPI(facts.Site.MpiDefault)
	report.Agree = report.Count(Differs) == 0 && report.Count(Agrees) > 0
	return report, nil
}

// Count returns how many steps had a verdict.
func (r Report) Count(verdict Verdict) (count int) {
	for _, step := range r.Steps {
		if step.Verdict == verdict {
			count++
		}
	}
	return count
}

type comparison struct {
	srun, glaunch launcher
	probe         []string
	// perStep are the variables to which srun itself gives another value in each step. It is nil until srun has run one twice.
	perStep map[string]bool
}

func (c *comparison) try(t trial) Step {
	step := Step{Options: t.String(), Verdict: Differs, Differences: []Difference{}}
	theirs := c.srun.run(t, c.probe)
	if theirs.failure != "" {
		step.Verdict, step.Note = Skipped, "srun: "+theirs.failure
		return step
	}
	want := readTasks(theirs.output)
	if c.perStep == nil {
		if again := c.srun.run(t, c.probe); again.failure == "" {
			c.perStep = perStepVariables(want, readTasks(again.output))
		}
	}
	ours := c.glaunch.run(t, c.probe)
	step.HandedOver = strings.Contains(ours.messages, "handing this step to")
	switch {
	case ours.failure != "":
		step.Note = "glaunch: " + ours.failure
	case len(want) == 0:
		step.Verdict, step.Note = Skipped, "srun: its tasks printed nothing"
	default:
		step.Differences = compare(want, readTasks(ours.output), c.perStep)
		if len(step.Differences) == 0 {
			step.Verdict = Agrees
		}
	}
	return step
}

func (c *comparison) findMPI(siteDefault string) MPI {
	found := MPI{Default: siteDefault, Srun: []string{}, Glaunch: []string{"pmi1", "pmi2"}}
	listed := c.srun.run(trial{options: []string{"--mpi=list"}}, nil)
	for line := range strings.Lines(listed.output + listed.messages) {
		if words := strings.Fields(strings.TrimPrefix(line, "srun:")); len(words) == 1 {
			found.Srun = append(found.Srun, words[0])
		}
	}
	slices.Sort(found.Srun)

	helper, err := helpers.Find("glaunch-pmix")
	if err != nil {
		found.PMIxError = err.Error()
		return found
	}
	// The library must be on the job's nodes, of which the caller's host may be none.
	loaded := c.glaunch.run(trial{options: []string{"-N1", "-n1"}}, []string{helper, "--version"})
	found.PMIxError = loaded.failure
	if loaded.failure == "" {
		found.PMIx, found.Glaunch = strings.TrimSpace(loaded.output), append(found.Glaunch, "pmix")
	}
	return found
}
