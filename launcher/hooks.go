package launcher

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"glaunch/launcher/internal/process"
)

// runHook runs --prolog or --epilog beside the launcher, with the step's command as its arguments.
func (s *step) runHook(program, kind string) error {
	if program == "" {
		return nil
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	stepID := strconv.Itoa(s.booking.StepID)
	env := process.NewEnvironment(s.launcher.caller.env).With(
		[]string{"SLURM_SCRIPT_CONTEXT=" + kind + "_srun", "SLURM_STEP_ID=" + stepID, "SLURM_STEPID=" + stepID})
	exit, err := s.runUntilEnded(process.Command{
		Path: process.Look(program, env, "."), Args: append([]string{program}, s.invocation.Components[0].Command...), Env: env,
		Files: []int{int(null.Fd()), 1, 2}, Mark: s.launcher.caller.mark, KeepsSession: true,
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
func (s *step) runUntilEnded(command process.Command) (process.Exit, error) {
	var exit process.Exit
	supervisor, ended := s.launcher.host.Supervisor, make(chan struct{})
	pid, err := supervisor.Start(command, func(how process.Exit) { exit = how; close(ended) })
	if err != nil {
		return process.Exit{}, err
	}
	result, err := unlessEnded(s, func() (process.Exit, error) { <-ended; return exit, nil })
	var interrupted interruption
	if errors.As(err, &interrupted) {
		supervisor.Signal(pid, interrupted.number)
		select {
		case <-ended:
		case <-time.After(lastWords):
		}
	}
	return result, err
}

// runEpilog leaves the step's status alone, whatever becomes of the epilog.
func (s *step) runEpilog() {
	for len(s.received) > 0 { // these were meant for the tasks
		<-s.received
	}
	if err := s.runHook(s.invocation.Step.Epilog, "epilog"); err != nil && !errors.As(err, new(interruption)) {
		s.console.error(err.Error())
	}
}
