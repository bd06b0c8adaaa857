package rehearsal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"glaunch/test/harness"
)

func TestDryRunForetellsTheStep(t *testing.T) {
	cluster := []string{"GLAUNCH_CLUSTER=nodes=2,sockets=2,cores=4,threads=2,gpus=4"}
	for _, args := range []string{"", "-n8 -c2 --gpus-per-task=1 -m cyclic", "-n6 --cpu-bind=auto", "-n3 -c1 --gres=none"} {
		var plan struct {
			Tasks []struct {
				Rank             int
				Node, CPUs, GPUs string
			}
		}
		foretold := harness.Run(t, cluster, "glaunch --dry-run=json "+args+" true")
		if err := json.Unmarshal([]byte(foretold.Stdout), &plan); err != nil || len(plan.Tasks) == 0 {
			t.Fatalf("%s: %v in %+v", args, err, foretold)
		}
		var want strings.Builder
		for _, task := range plan.Tasks {
			fmt.Fprintln(&want, task.Rank, task.Node, task.CPUs, task.GPUs)
		}
		got := harness.Run(t, cluster, "glaunch "+args+` sh -c 'echo "$SLURM_PROCID $SLURMD_NODENAME $GLAUNCH_CPUS $CUDA_VISIBLE_DEVICES"' | sort -n`)
		if got.Stdout != want.String() {
			t.Errorf("%s: foretold\n%sbut the tasks saw\n%s%s", args, &want, got.Stdout, got.Stderr)
		}
	}
}

func TestDryRunHasColourOnlyOnATerminal(t *testing.T) {
	harness.Need(t, "script")
	for command, want := range map[string]bool{
		"glaunch --dry-run true":            true,
		"NO_COLOR=1 glaunch --dry-run true": false,
		"glaunch --dry-run true | cat":      false,
	} {
		got := harness.Run(t, []string{"TERM=xterm", "NO_COLOR="}, "script -qec '"+command+"' /dev/null")
		if !strings.Contains(got.Stdout, "socket 0") || strings.Contains(got.Stdout, "\x1b[") != want {
			t.Errorf("%s printed %q, %q", command, got.Stdout, got.Stderr)
		}
	}
}

func TestDryRunRefusesWhatTheStepWould(t *testing.T) {
	var cases []harness.Case
	for _, start := range []string{
		"GLAUNCH_HANDOVER=always glaunch", "GLAUNCH_HANDOVER=sometimes glaunch", "GLAUNCH_MPI=no-such-type glaunch", "GLAUNCH_CLUSTER= glaunch -p big",
		"glaunch --network=x", "glaunch --no-such-option", "glaunch --mpi=cray_shasta", "glaunch --jobid=987654", "glaunch -c99",
		"GLAUNCH_HANDOVER=always glaunch --each list",
	} {
		cases = append(cases, harness.Case{Name: start, Want: "1 1", Script: `echo a >list
			` + start + ` -n1 true 2>run; status=$?
			` + start + ` -n1 --dry-run true 2>dry; echo $(($? == status)) $((status > 0)); diff run dry`})
	}
	harness.RunCases(t, append([]string{"GLAUNCH_SRUN=/no/such/srun"}, twoNodes...), cases)
}
