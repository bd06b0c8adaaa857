package ctl

// This file is `glaunchctl stacks`.

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
)

const mostSamples = 1000

func stacksCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "stacks", Usage: "show where a step's ranks are, and which of them differ", ArgsUsage: "[STEP]",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each distinct stack", DisableDefaultText: true},
			&cli.BoolFlag{Name: "full", Usage: "keep the calls inside MPI and the C library too", DisableDefaultText: true},
			&cli.BoolFlag{Name: "threads", Usage: "take every thread's stack, not only the main one's", DisableDefaultText: true},
			&cli.IntFlag{Name: "samples", Value: 1, Usage: "look `N` times, and mark the ranks that are at work while the others wait"},
			&cli.Float64Flag{Name: "timeout", Value: diagnosis.StackLimit.Seconds(), Usage: "`SECONDS` after which ranks are shown without their stacks"},
		},
		Before: func(c *cli.Context) error {
			if samples := c.Int("samples"); samples < 1 || samples > mostSamples {
				return fmt.Errorf("--samples must be from 1 to %d", mostSamples)
			}
			if c.Int("samples") > 1 && c.Bool("threads") {
				return errors.New("--samples compares main threads, so it does not go with --threads")
			}
			if limit := c.Float64("timeout"); limit >= 0.05 && limit <= 3600 {
				return nil
			}
			return errors.New("--timeout must be from 0.05 to 3600 seconds")
		},
		Action: func(c *cli.Context) error {
			job, steps, err := chooseSteps(c, attach)
			if err != nil {
				return err
			}
			if len(steps) == 0 {
				return errors.New("no step is running")
			} else if len(steps) > 1 {
				return fmt.Errorf("%d steps are running, so name one; glaunchctl ranks lists them", len(steps))
			}
			request := probe.Request{Workers: true, StackLimit: time.Duration(c.Float64("timeout") * float64(time.Second)), AllThreads: c.Bool("threads")}
			return showStacks(c, func() *diagnosis.Survey { return diagnosis.Look(job.probe, steps, request) })
		},
	}
}

func showStacks(c *cli.Context, look func() *diagnosis.Survey) error {
	detail := diagnosis.Essential
	if c.Bool("full") {
		detail = diagnosis.Whole
	}
	survey, places := diagnosis.Sample(look, c.Int("samples"), detail)
	if c.Bool("json") {
		return withNotes(c, survey, writeJSON(c.App.Writer, placeObjects(places)))
	}
	_, err := io.WriteString(c.App.Writer, survey.Stacks(places))
	return withNotes(c, survey, err)
}

type placeObject struct {
	Ranks      []int         `json:"ranks"`
	Nodes      []string      `json:"nodes"`
	Program    string        `json:"program"`
	MainThread bool          `json:"main_thread"`
	Helper     bool          `json:"helper"`
	Suspect    bool          `json:"suspect"`
	Kernel     string        `json:"kernel"`
	Frames     []frameObject `json:"frames"`
}

type frameObject struct {
	Function string `json:"function"`
	Source   string `json:"source"`
	Module   string `json:"module"`
}

func placeObjects(places []diagnosis.Place) (objects []placeObject) {
	for _, place := range places {
		frames := []frameObject{}
		for _, frame := range slices.Backward(place.Frames) {
			frames = append(frames, frameObject{frame.Function, frame.Source, frame.Module})
		}
		objects = append(objects, placeObject{
			place.Ranks, neverNull(place.Nodes), place.Program, place.Kind != diagnosis.OtherThread, place.Kind == diagnosis.Helper, place.Suspect, place.Kernel, frames,
		})
	}
	return objects
}
