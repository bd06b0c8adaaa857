// Package prolog runs the user's and the site's scripts around a step, and around each of its tasks.
package prolog

// This file is the launcher's half: --prolog and --epilog.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
)

const (
	name = "prolog"
	// lastWords is how long a script may take to end on a signal. One that outstays it dies with the launcher.
	lastWords = 2 * time.Second
)

// Launcher is the half that runs beside glaunch.
func Launcher() step.Plugin { return step.Plugin{Name: name, NativeOnly: true, Begin: begin} }

func begin(s *step.Step) *step.Hooks {
	hasScript := func(c step.Component) bool { return c.TaskProlog+c.TaskEpilog != "" }
	forTasks := s.Site.TaskProlog+s.Site.TaskEpilog != "" || slices.ContainsFunc(s.Request.Components, hasScript)
	if !forTasks && s.Request.Prolog+s.Request.Epilog == "" {
		return nil
	}
	hooks := &step.Hooks{
		BeforeTry: func(ctx context.Context, t *step.Try) error { return runScript(ctx, t, t.Request.Prolog, "prolog") },
		AfterTry: func(t *step.Try) bool {
			// The step's status stands, whatever becomes of the epilog.
			err := runScript(context.Background(), t, t.Request.Epilog, "epilog")
			if err != nil && !errors.As(err, new(step.Interruption)) {
				t.Console.Fail(err)
			}
			return false
		},
	}
	if forTasks {
		hooks.Settings = taskScripts
	}
	return hooks
}

func taskScripts(t *step.Try) any {
	var scripts settings
	for index := range t.Request.Components {
		component := &t.Request.Components[index]
		scripts.Prologs = append(scripts.Prologs, [2]string{t.Site.TaskProlog, component.TaskProlog})
		scripts.Epilogs = append(scripts.Epilogs, [2]string{t.Site.TaskEpilog, component.TaskEpilog})
	}
	return &scripts
}

// runScript gives the program the step's command as its arguments.
func runScript(ctx context.Context, t *step.Try, program, kind string) error {
	if program == "" {
		return nil
	}
	stepID := strconv.Itoa(t.Booking.StepID)
	env := process.NewEnvironment(t.Caller.Env).With([]string{"SLURM_SCRIPT_CONTEXT=" + kind + "_srun", "SLURM_STEP_ID=" + stepID, "SLURM_STEPID=" + stepID})
	exit, err := runUntilEnded(ctx, t, process.Command{
		Path: process.LookPath(program, env, "."), Args: append([]string{program}, t.Request.Components[0].Command...), Env: env,
		Files: []int{process.Null, 1, 2}, KeepsSession: true, IgnoresHangup: t.Caller.IgnoresHangup,
	})
	if err != nil {
		return fmt.Errorf("--%s: %w", kind, err)
	}
	if exit.Status != 0 {
		return fmt.Errorf("the %s %q failed with status %d", kind, program, process.ShellStatus(exit.Status))
	}
	return nil
}

// runUntilEnded passes on a signal that ends the step.
func runUntilEnded(ctx context.Context, t *step.Try, command process.Command) (process.Exit, error) {
	var exit process.Exit
	ended := make(chan struct{})
	pid, err := t.Supervisor.Start(command, func(how process.Exit) { exit = how; close(ended) })
	if err != nil {
		return process.Exit{}, err
	}
	result, err := step.Await(context.WithoutCancel(ctx), t, func() (process.Exit, error) { <-ended; return exit, nil })
	if interrupted, ok := errors.AsType[step.Interruption](err); ok {
		t.Supervisor.Signal(pid, interrupted.Number)
		select {
		case <-ended:
		case <-time.After(lastWords):
		}
	}
	return result, err
}
