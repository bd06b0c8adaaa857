package launcher

import (
	"fmt"
	"os"
	"strconv"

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
	exit, err := s.launcher.host.Supervisor.Run(process.Command{
		Path: process.Look(program, env, "."), Args: append([]string{program}, s.invocation.Components[0].Command...), Env: env,
		Files: []int{int(null.Fd()), 1, 2}, Mark: s.launcher.caller.mark, KeepsSession: true,
	}, 0)
	if err != nil {
		return fmt.Errorf("--%s: %w", kind, err)
	}
	if exit.Status != 0 {
		return fmt.Errorf("the %s %q failed with status %d", kind, program, process.ShellStatus(exit.Status))
	}
	return nil
}
