package ctl

// This file is `glaunchctl ranks`, and what it shares with `stacks` and `top`.

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
)

func ranksCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "ranks", Usage: "list the ranks of the running steps, and what each uses", ArgsUsage: "[STEP]",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each rank", DisableDefaultText: true},
			&cli.BoolFlag{Name: "all", Aliases: []string{"a"}, Usage: "give every rank a row, instead of folding alike ones", DisableDefaultText: true},
		},
		Action: func(c *cli.Context) error {
			job, steps, err := chooseSteps(c, attach)
			if err != nil {
				return err
			}
			survey := diagnosis.Measure(job.probe, steps, probe.Request{GPUs: true, Workers: true})
			switch {
			case c.Bool("json"):
				err = writeJSON(c.App.Writer, rankObjects(survey))
			case len(steps) == 0:
				_, err = io.WriteString(c.App.Writer, "No step is running.\n")
			case c.Bool("all"):
				_, err = io.WriteString(c.App.Writer, survey.FullTable())
			default:
				_, err = io.WriteString(c.App.Writer, survey.Table())
			}
			return withNotes(c, survey, err)
		},
	}
}

// chooseSteps returns the step that the argument names, or else all that run.
func chooseSteps(c *cli.Context, attach attacher) (job attached, chosen []diagnosis.Step, err error) {
	if c.NArg() > 1 {
		return job, nil, usageError(c, fmt.Errorf("%s takes one step, but also got %.40q", c.Command.Name, c.Args().Get(1)), true)
	}
	if job, err = attach(); err != nil {
		return job, nil, err
	}
	if !c.Args().Present() {
		steps, err := job.stepsToProbe(hasRanks)
		return job, job.visibleSteps(steps), err
	}
	id, err := parseStep(c.Args().First(), job.id)
	if err != nil {
		return job, nil, err
	}
	isNamed := func(step ledger.Step) bool { return step.ID == id }
	steps, err := job.stepsToProbe(isNamed)
	if err != nil {
		return job, nil, err
	}
	switch at := slices.IndexFunc(steps, isNamed); {
	case at < 0:
		chosen = job.visibleSteps(slices.DeleteFunc(steps, func(step ledger.Step) bool { return step.Within == nil || *step.Within != id }))
		if len(chosen) > 0 {
			return job, chosen, nil
		}
		return job, nil, fmt.Errorf("step %d is not running; glaunchctl steps lists those that are, and glaunchctl history those that have ended", id)
	case !hasRanks(steps[at]):
		return job, nil, fmt.Errorf("step %d has not started yet; glaunchctl steps shows what it waits for", id)
	default:
		return job, job.visibleSteps(steps[at : at+1]), nil
	}
}

func hasRanks(step ledger.Step) bool {
	return step.State == ledger.Running || step.State == ledger.Orphaned
}

func (job *attached) visibleSteps(steps []ledger.Step) (visible []diagnosis.Step) {
	for index := range steps {
		if step := &steps[index]; hasRanks(*step) {
			next := diagnosis.Step{ID: step.ID, Key: step.Key, Tasks: step.Tasks, Rehearsed: job.rehearsal, Item: step.Within != nil}
			for _, holding := range step.Holdings {
				next.Nodes = append(next.Nodes, holding.Node)
			}
			visible = append(visible, next)
		}
	}
	return visible
}

// withNotes follows a listing with the nodes' notes. A listing that lacks a node counts as a failure.
func withNotes(c *cli.Context, survey *diagnosis.Survey, err error) error {
	for _, note := range survey.Notes {
		_, _ = fmt.Fprintln(c.App.ErrWriter, "glaunchctl:", note)
	}
	if err == nil && survey.Unanswered > 0 {
		return fmt.Errorf("%d of the nodes did not answer", survey.Unanswered)
	}
	return err
}

type rankObject struct {
	Step       int         `json:"step"`
	Rank       int         `json:"rank"`
	Task       int         `json:"task"`
	Node       string      `json:"node"`
	PID        int         `json:"pid"`
	State      string      `json:"state"`
	CPUPercent float64     `json:"cpu_percent"`
	MemoryKB   int64       `json:"memory_kb"`
	Threads    int         `json:"threads"`
	CPUs       idset.Set   `json:"cpus"`
	GPUs       string      `json:"gpus"`
	GPUUse     []gpuObject `json:"gpu_use"`
}

type gpuObject struct {
	GPU      string `json:"gpu"`
	Percent  int    `json:"percent"`
	MemoryKB int64  `json:"memory_kb"`
}

func rankObjects(survey *diagnosis.Survey) (objects []rankObject) {
	for _, rank := range survey.Ranks {
		use := []gpuObject{}
		for _, gpu := range rank.GPUs {
			if gpu.Measured {
				use = append(use, gpuObject{gpu.ID, gpu.Percent, gpu.MemoryKB})
			}
		}
		objects = append(objects, rankObject{
			survey.Steps[rank.Step].ID, rank.Number, rank.Task, rank.Node, rank.PID, rank.State.String(),
			math.Round(10*rank.CPUPercent) / 10, rank.MemoryKB, rank.Threads, rank.CPUs, rank.GPUList(), use,
		})
	}
	return objects
}
