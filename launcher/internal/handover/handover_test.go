package handover

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/options"
)

// envIn keeps Slurm's commands out of reach, and the state in a folder of the test's.
func envIn(t *testing.T) func(settings ...string) slurm.Env {
	state := t.TempDir()
	t.Setenv("PATH", t.TempDir())
	return func(settings ...string) slurm.Env {
		return func(name string) (string, bool) {
			for _, setting := range append(slices.Clip(settings), "GLAUNCH_STATE_DIR="+state) {
				if value, found := strings.CutPrefix(setting, name+"="); found {
					return value, true
				}
			}
			return "", false
		}
	}
}

func TestWithoutSlurmAStepThatNeedsItIsRefused(t *testing.T) {
	env := envIn(t)
	bcast := options.Invocation{NeedsSlurm: []string{"--bcast needs Slurm's daemons"}}
	for want, c := range map[string]struct {
		invocation options.Invocation
		env        slurm.Env
	}{
		"daemons, and a rehearsal":           {bcast, env("GLAUNCH_CLUSTER=nodes=1")},
		"daemons, and this is no Slurm job":  {bcast, env()},
		"daemons, and there is no real srun": {bcast, env("SLURM_JOB_ID=7")},
		"--jobid":                            {options.Invocation{Step: options.Step{JobID: "8"}}, env("SLURM_JOB_ID=7")},
		"unknown option":                     {options.Invocation{Unknown: errors.New("unknown option")}, env()},
	} {
		call := Call{Invocation: &c.invocation, Env: c.env}
		reasons, _ := call.Reasons()
		if err := call.Run(reasons); len(reasons) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestRequestsAreReadPastPluginOptions(t *testing.T) {
	env := envIn(t)()
	for line, want := range map[string]int{"--container-image=x --uenv=y -N2 true": 1, "--nodes=2 --nodestat=1 true": 1, "--container-image x -N2 true": 0} {
		args := strings.Fields(line)
		invocation, err := options.Parse(args, env)
		if err != nil {
			t.Fatal(err)
		}
		got := requestsOf(Call{Args: args, Invocation: invocation, Env: env}.understood())
		if len(got) != want || want > 0 && got[0].MinNodes.Value != 2 {
			t.Errorf("%s: %+v", line, got)
		}
	}
}
