package step

// This file runs --prolog and --epilog beside the launcher.

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// runHook gives the program the step's command as its arguments.
func (s *step) runHook(ctx context.Context, program, kind string) error {
	if program == "" {
		return nil
	}
	stepID := strconv.Itoa(s.booking.StepID)
	env := process.NewEnvironment(s.Caller.Env).With([]string{"SLURM_SCRIPT_CONTEXT=" + kind + "_srun", "SLURM_STEP_ID=" + stepID, "SLURM_STEPID=" + stepID})
	exit, err := s.runUntilEnded(ctx, process.Command{
		Path: process.Look(program, env, "."), Args: append([]string{program}, s.request.Components[0].Command...), Env: env,
		Files: []int{process.Null, 1, 2}, KeepsSession: true, IgnoresHangup: s.Caller.IgnoresHangup,
	})
	if err != nil {
		return fmt.Errorf("--%s: %w", kind, err)
	}
	if exit.Status != 0 {
		return fmt.Errorf("the %s %q failed with status %d", kind, program, process.ShellStatus(exit.Status))
	}
	return nil
}

// runUntilEnded passes on a signal that ends the step. A hook that outstays it dies with the launcher.
func (s *step) runUntilEnded(ctx context.Context, command process.Command) (process.Exit, error) {
	var exit process.Exit
	ended := make(chan struct{})
	pid, err := s.Supervisor.Start(command, func(how process.Exit) { exit = how; close(ended) })
	if err != nil {
		return process.Exit{}, err
	}
	result, err := unlessEnded(context.WithoutCancel(ctx), s, func() (process.Exit, error) { <-ended; return exit, nil })
	if interrupted, ok := errors.AsType[interruption](err); ok {
		s.Supervisor.Signal(pid, interrupted.number)
		select {
		case <-ended:
		case <-time.After(lastWords):
		}
	}
	return result, err
}

// runEpilog leaves the step's status alone, whatever becomes of the epilog.
func (s *step) runEpilog() {
	for len(s.Signals) > 0 { // these were meant for the tasks
		<-s.Signals
	}
	if err := s.runHook(context.Background(), s.request.Epilog, "epilog"); err != nil && !errors.As(err, new(interruption)) {
		s.Console.Fail(err)
	}
}
