package launcher

// This file shows a step's plan instead of running it.

import (
	"bufio"
	"errors"
	"os"

	"golang.org/x/term"

	"glaunch/engine"
	"glaunch/launcher/internal/inspect/picture"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
)

func (l *launcher) dryRun(request *step.Request) error {
	if l.Executor == route.Srun {
		l.console.Notice("the real srun would start this step on these nodes, and may bind it otherwise: " + l.Why)
	}
	if l.invocation.Step.Farm.List != "" {
		return l.previewFarm()
	}
	return l.showPlan(request)
}

func (l *launcher) showPlan(request *step.Request) error {
	scene, err := l.scene(request)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(l.stdout)
	if err := picture.Show(out, l.invocation.Step.DryRun, scene, pictureStyle()); err != nil {
		return err
	}
	return out.Flush()
}

// scene places the step among those that run now, or if it would have to wait, on the idle job.
func (l *launcher) scene(request *step.Request) (scene picture.Scene, err error) {
	scene.Allocation = l.item.Of(l.Job.Allocation)
	if !l.item.IsSet() { // in the job's ledger, the item itself holds all of that
		if scene.Usage, err = l.Job.Usage(); err != nil {
			return scene, err
		}
	}
	wanted := request.Resources()
	var notes []string
	scene.Plan, err = engine.Place(scene.Allocation, wanted, scene.Usage)
	if errors.Is(err, engine.ErrBusy) {
		notes, scene.Usage = []string{"would wait for running steps now; this is the plan for the idle job"}, engine.Usage{}
		scene.Plan, err = engine.Place(scene.Allocation, wanted, scene.Usage)
	}
	if err != nil {
		return scene, err
	}
	for _, warning := range scene.Plan.Warnings {
		l.console.Warning(warning)
	}
	scene.Explanation = engine.Explain(scene.Allocation, wanted, scene.Plan)
	scene.Explanation.Reasons = append(notes, scene.Explanation.Reasons...)
	return scene, request.CheckPrograms(&scene.Plan)
}

func pictureStyle() picture.Style {
	width, _, err := term.GetSize(1)
	if err != nil || width == 0 {
		width = 80
	}
	return picture.Style{Width: width, Color: err == nil && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}
