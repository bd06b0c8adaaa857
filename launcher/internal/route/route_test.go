package route

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
)

func envOf(settings ...string) slurm.Env {
	return func(name string) (string, bool) { return process.Getenv(settings, name) }
}

func TestRoutes(t *testing.T) {
	const inJob = "SLURM_JOB_ID=7"
	nodes, err := allocation.Described("nodes=1,cores=2")
	if err != nil {
		t.Fatal(err)
	}
	withAgents := job.Job{InSlurm: true, Agents: &client.Client{}, Allocation: nodes}
	for _, c := range []struct {
		line, env string
		found     job.Job
		noSrun    bool
		want      string
	}{
		{line: "app", want: "launcher"},
		{line: "app", env: inJob, found: withAgents, want: "agents"},
		{line: "-p debug app", env: inJob, found: withAgents, want: "agents"},
		{line: "-p debug app", want: "-p asks for an allocation"},
		{line: "--bcast app", env: inJob, found: withAgents, want: "srun: --bcast"},
		{line: "--bcast -n9 app", env: inJob, found: withAgents, want: "srun instead: --bcast"},
		{line: "--async app", env: inJob, found: withAgents, want: "srun instead: --async"},
		{line: "-J refused app", env: inJob, want: "srun instead: no agents"},
		{line: "-J refused app", env: inJob, noSrun: true, want: "no agents"},
		{line: "--container-image=x app", env: inJob, want: "srun instead: unknown option"},
		{line: "app", env: inJob + " GLAUNCH_HANDOVER=always", found: withAgents, want: "srun: GLAUNCH_HANDOVER is always"},
		{line: "app", env: inJob + " GLAUNCH_HANDOVER=often", want: "set it to always"},
		{line: "app", env: inJob, found: job.Job{InSlurm: true, Allocation: nodes, Site: slurm.Site{HandOver: []string{"the site"}}}, want: "srun: the site"},
		{line: "-J ruled app", env: inJob, found: withAgents, want: "srun: a plugin's rule"},
		{line: "--jobid=8 app", env: inJob, want: "srun instead: --jobid"},
		{line: "--jobid=8 app", want: "srun instead: --jobid"},
		{line: "--jobid=7 app", env: inJob, found: withAgents, want: "agents"},
		{line: "--bcast --stall=5 --report app", env: inJob, found: withAgents, want: "srun: --bcast"},
		{line: "--bcast --each list app", env: inJob, found: withAgents, want: "srun: --bcast"},
		{line: "--bcast --pty app", env: inJob + " GLAUNCH_STALL=5", found: withAgents, want: "[GLAUNCH_STALL does not apply, since srun needs the terminal"},
		{line: "--bcast --stall=5 -l -o %t app", env: inJob, found: withAgents, want: "--stall cannot work, since Slurm writes"},
		{line: "--bcast -J refused --report app", env: inJob, want: "--report cannot work, since glaunch cannot follow this step: no agents"},
		{line: "--bcast -J refused --master-addr app", env: inJob, want: "--master-addr cannot work"},
		{line: "--bcast -J refused --each list app", env: inJob, want: "--each and --table cannot work"},
		{line: "--bcast app", env: "GLAUNCH_CLUSTER=nodes=1", want: "daemons, and a rehearsal"},
		{line: "app", env: "GLAUNCH_CLUSTER=nodes=1 GLAUNCH_HANDOVER=always", want: "always, and a rehearsal"},
		{line: "--bcast app", want: "daemons, and this is no Slurm job"},
		{line: "--bcast app", env: inJob, noSrun: true, want: "daemons, and none here"},
		{line: "--nodez=1 app", want: "did you mean --nodes"},
	} {
		call := Call{
			Env: envOf(strings.Fields(c.env)...),
			Find: func() (*job.Job, error) {
				if strings.Contains(c.line, "refused") {
					return nil, errors.New("no agents")
				}
				return &c.found, nil
			},
			FindSrun: func() (string, error) {
				if c.noSrun {
					return "", errors.New("none here")
				}
				return "/srun", nil
			},
			Rules: []func(*Call, *job.Job) []string{func(c *Call, _ *job.Job) []string {
				return map[string][]string{"ruled": {"a plugin's rule"}}[c.Invocation.Step.Name]
			}},
		}
		var err error
		if call.Invocation, err = options.Parse(strings.Fields(c.line), call.Env); err != nil {
			t.Fatal(err)
		}
		chosen, err := call.Decide()
		got := fmt.Sprint(chosen.Executor, ": ", chosen.Why, chosen.Warnings)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || err == nil && (chosen.Job == nil) != (chosen.Executor == Other) {
			t.Errorf("%s %s: got %q, want %q", c.env, c.line, got, c.want)
		}
	}
}

func TestOnlyACallOfSrunOutsideAnyJobIsPassedOn(t *testing.T) {
	for env, want := range map[string]bool{"": true, "SLURM_JOB_ID=7": false, "GLAUNCH_JOB_ID=9": false, "GLAUNCH_CLUSTER=nodes=1": false} {
		for _, asSrun := range []bool{false, true} {
			call := Call{Env: envOf(env), AsSrun: asSrun, FindSrun: func() (string, error) { return "/srun", nil }}
			if _, passed := call.PassOn(); passed != (want && asSrun) {
				t.Errorf("with %q, as srun %v: passed on %v", env, asSrun, passed)
			}
		}
	}
}
