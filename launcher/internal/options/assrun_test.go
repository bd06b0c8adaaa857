package options

import (
	"strings"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// asSrun reads a line in a job that has 8 CPUs and the GPUs 0 and 1 on each of two nodes.
func asSrun(t *testing.T, release int, line string) (*Invocation, string) {
	node := engine.Node{Machine: &topology.Machine{GPUs: []topology.GPU{{}, {SlurmID: 1}}}, CPUs: idset.Range(0, 7), GPUs: idset.Of(0, 1)}
	invocation := mustParse(t, line+" app")
	reasons := invocation.MatchSrun(&engine.Allocation{Nodes: []engine.Node{node, node}}, release, lookupIn(strings.Fields(line)))
	return invocation, strings.Join(reasons, "; ")
}

func TestAsSrunTheSitesRulesHold(t *testing.T) {
	invocation, _ := asSrun(t, 2205, "SLURM_MEM_PER_NODE=300 SLURM_CPUS_PER_TASK=2 -t 1:01")
	request := invocation.Components[0].Request
	if invocation.Step.TimeLimit != 2*time.Minute || request.Memory.PerNodeMB != 300 || request.CPUsPerTask.Given() {
		t.Errorf("got %v and %+v", invocation.Step.TimeLimit, request)
	}
	invocation, _ = asSrun(t, 2605, "SLURM_MEM_PER_NODE=300 SLURM_CPUS_PER_TASK=2 --mem=0")
	request = invocation.Components[0].Request
	if invocation.Step.TimeLimit != 0 || request.Memory.PerNodeMB != 0 || request.CPUsPerTask.Value != 2 {
		t.Errorf("got %v and %+v", invocation.Step.TimeLimit, request)
	}
}

func TestAsSrunWhatDiffersOnPurposeIsHandedOver(t *testing.T) {
	for line, want := range map[string]string{
		"-n4 -c2 --gpus-per-task=1 -o out-%t":        "",
		"--gpu-bind=map_gpu:1,0":                     "",
		"SLURM_CPUS_PER_TASK=2 SRUN_CPUS_PER_TASK=2": "",
		"--ntasks-per-node=4 -c2 -m block,pack":      "",
		"SLURM_OVERLAP=1":                            "",
		"SLURM_OVERLAP=0":                            "SLURM_OVERLAP",
		"SRUN_CPUS_PER_TASK=2":                       "SRUN_CPUS_PER_TASK",
		"--ntasks-per-node=2 -c2 -m block,pack":      "--ntasks-per-node",
		"--gres=gpu:1 --gpu-bind=map_gpu:0":          "--gpu-bind",
		"-c3 --ntasks-per-gpu=2":                     "--ntasks-per-gpu",
		"-G4 --gpus-per-task=1":                      "-G",
		"-o all.log":                                 "file name",
		"SLURM_GPUS_PER_TASK=1 SLURM_TRES_BIND=gres/gpu:per_task:1 --gpus-per-task=2": "--gpus-per-task",
	} {
		if _, got := asSrun(t, 2605, line); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestSrunsLesserRules(t *testing.T) {
	request := mustParse(t, "-N3 -m arbitrary -w n2,n1,n2 --gpu-bind=map_gpu:0*1,2*0,1 --gres=gpu:1,fpga:big:2,nic app").Components[0].Request
	if request.Tasks.Value != 3 || len(request.GPUBind.List) != 2 || len(request.GRES) != 2 || request.GRES[0] != (engine.Amount{Name: "fpga", Count: 2}) {
		t.Errorf("got %+v", request)
	}
	programs := mustParse(t, "--multi-prog "+writeFile(t, "0 echo a,\\\nb \\\nc\n")).Components[0].MultiProg
	if got := strings.Join(programs.Command(0), "|"); got != "echo|a,b|c" {
		t.Errorf("a continued line gives %s", got)
	}
}
