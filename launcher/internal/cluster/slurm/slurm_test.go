package slurm

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/gpu"
)

func envOf(settings ...string) Env {
	return func(name string) (string, bool) {
		for _, setting := range settings {
			if value, found := strings.CutPrefix(setting, name+"="); found {
				return value, true
			}
		}
		return "", false
	}
}

const twoComponents = `JobId=8 HetJobId=7 HetJobOffset=1 JobName=x TresPerNode=gres:gpu:9
   HetJobIdSet=7-8
   UserId=u(1) GroupId=g(1)
   JobState=RUNNING
   NumNodes=1 NumCPUs=4 NumTasks=1 CPUs/Task=1 ReqB:S:C:T=0:0:*:1
     Nodes=c1 CPU_IDs=4-7 Mem=50 GRES=gpu:4(IDX:0-3)
   MinCPUsNode=1
   Comment=TresPerNode=gres:gpu:9

JobId=7 HetJobId=7 HetJobOffset=0 JobName=x
   HetJobIdSet=7-8
   UserId=u(1) GroupId=g(1)
   JobState=RUNNING
   NumNodes=3 NumCPUs=5 NumTasks=3 CPUs/Task=1 ReqB:S:C:T=0:0:*:1
     Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=gpu:a100:4(IDX:0-2,5),nic:1(IDX:0)
     Nodes=n3 CPU_IDs=3 Mem=100 GRES=gpu(CNT:2)
   MinCPUsNode=1
   TresPerJob=gres/gpu:7

JobId=9 ArrayJobId=7 JobName=other
   UserId=u(1) GroupId=g(1)
     Nodes=z1 CPU_IDs=0 Mem=1 GRES=

`

func TestJobRecord(t *testing.T) {
	records, err := parseJob(twoComponents, "7")
	if err != nil {
		t.Fatal(err)
	}
	facts := factsOf(records, "7")
	shares, threads := facts.Nodes, facts.ThreadsPerCore
	want := []NodeAllocation{
		{Node: "n1", CPUIDs: idset.Of(0, 1), GPUs: 4, ImpliedGPUs: 4, MemoryMB: 200},
		{Node: "n2", CPUIDs: idset.Of(0, 1), GPUs: 4, ImpliedGPUs: 2, MemoryMB: 200},
		{Node: "n3", CPUIDs: idset.Of(3), GPUs: 2, ImpliedGPUs: 1, MemoryMB: 100},
		{Node: "c1", HetGroup: 1, CPUIDs: idset.Range(4, 7), GPUs: 4, MemoryMB: 50},
	}
	if diff := cmp.Diff(want, shares, cmpopts.IgnoreFields(NodeAllocation{}, "Held")); diff != "" || threads != 1 {
		t.Error(threads, diff)
	}
	groups := StepGroups(shares)
	for index, wanted := range [][]string{
		{"--nodelist=n[1-3]", "--gpus-per-socket=1", "--het-group=0"}, {"--nodelist=c1", "--het-group=1"},
	} {
		for _, option := range wanted {
			if options := AgentOptions(groups[index], shares); !slices.Contains(options, option) {
				t.Errorf("no %s in %v", option, options)
			}
		}
	}
}

func TestGPUCountsOfEveryRelease(t *testing.T) {
	for text, want := range map[string]int{
		"gres:gpu:2": 2, "gres/gpu:a100:3": 3, "cpu=4,gres/gpu=2": 2, "gres/gpu": 1, "gres:gpu:v100": 1,
		"gpu:1g.5gb:2(IDX:0,3),gpu:a:1(IDX:4)": 3, "gpux:2": 0, "": 0, "shard:8": 0,
	} {
		if got := countGPUs(parseGRES(text)); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func FuzzControllerOutput(f *testing.F) {
	f.Add(twoComponents)
	f.Fuzz(func(t *testing.T, text string) {
		records, err := parseJob(text, "7")
		if err != nil {
			return
		}
		shares := factsOf(records, "7").Nodes
		addNodeDetails(shares, text)
		for _, share := range shares {
			if share.ImpliedGPUs > share.GPUs && share.ImpliedGPUs != allGPUs || parseSite(text).MPI == "none" {
				t.Fatalf("%+v", share)
			}
		}
	})
}

func TestEnvironmentStandsInForTheController(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	facts, err := Ask(envOf("SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n[1-3]", "SLURM_JOB_CPUS_PER_NODE=4(x2),1", "SLURM_MEM_PER_CPU=10"), supervisor(), "7")
	if err != nil || facts.Confirmed || len(facts.Nodes) != 3 || facts.Nodes[1].MemoryMB != 40 || facts.Nodes[2].CPUs != 1 {
		t.Errorf("%+v, %v", facts, err)
	}
	if _, err := Ask(envOf("SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n[1-9999999999]"), nil, "7"); err == nil {
		t.Error("an endless node list was accepted")
	}
}

func TestFindSrunSkipsGlaunch(t *testing.T) {
	self, _ := os.Executable()
	linked, wrapped, slurms := t.TempDir(), t.TempDir(), t.TempDir()
	for _, err := range []error{
		os.Symlink(self, linked+"/srun"),
		os.WriteFile(wrapped+"/srun", []byte("#!/bin/sh\nexec glaunch \"$@\"\n"), 0o755),
		os.WriteFile(slurms+"/srun", []byte("#!/bin/sh\n"), 0o755),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, err := FindSrun(envOf("PATH=" + linked + ":" + wrapped + ":" + slurms)); got != slurms+"/srun" {
		t.Error(got, err)
	}
	for _, env := range []Env{envOf("PATH=" + linked), envOf("PATH="+slurms, "GLAUNCH_SRUN="+linked+"/srun")} {
		if got, err := FindSrun(env); err == nil {
			t.Errorf("found %s", got)
		}
	}
}

func TestAgentsInheritNoRequest(t *testing.T) {
	kept := []string{"PATH=/bin", "SLURM_JOB_ID=7", "SLURM_CONF=/x"}
	dropped := []string{"SLURM_CPUS_PER_TASK=4", "SRUN_CPUS_PER_TASK=4", "SLURM_MEM_PER_GPU=1", "CUDA_VISIBLE_DEVICES=3", "_SLURM_SPANK_OPTION_a_b=c", "TOKEN=secret"}
	if got := AgentEnvironment(slices.Concat(dropped, kept), "7"); !slices.Equal(got, slices.Concat(kept, gpu.Placeholders(), []string{"SLURM_JOBID=7", "SLURM_OOM_KILL_STEP=0"})) {
		t.Error(got)
	}
}
