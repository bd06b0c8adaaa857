package engine

import (
	"slices"
	"strings"
	"testing"
)

func TestReasons(t *testing.T) {
	job := jobOf(2, machineOf(2, 8, 1, "0-7"))
	for want, request := range map[string]Request{
		"exact, because SLURM_CPUS_PER_TASK=4 came from the job":           {Tasks: typed(1), CPUsPerTask: Count{4, "SLURM_CPUS_PER_TASK"}},
		"unbound, because 4 tasks match neither 2 sockets nor 16 cores":    {Tasks: typed(4), MinNodes: typed(1)},
		"on n1: bound to sockets, because 2 tasks match 2 sockets":         {Tasks: typed(3)},
		"bound to cores, because 2 tasks of 3 CPUs match 6 cores":          {Tasks: typed(4), CPUsPerTask: typed(3)},
		"bound to threads, because of --hint":                              {Hint: HintNoMultithread},
		"8 tasks, because without -n as many run as fit at -c 4":           {CPUsPerTask: typed(4)},
		"1 node, because each node needs a task":                           {Tasks: typed(1), MinNodes: inherited(2)},
		"2 GPUs, because a step that names none repeats the job's request": {},
	} {
		reasons := Explain(job, []Request{request}, mustPlace(t, job, Usage{}, request)).Reasons
		if !slices.Contains(reasons, want) {
			t.Errorf("%q lack %q", reasons, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	job := jobOf(1, machineOf(2, 8, 2, "8-15,24-31", "0-7,16-23"))
	for want, request := range map[string]Request{
		"ranks 0 and 1 share a core on n1":                              {Tasks: typed(2), CPUsPerTask: typed(1)},
		"rank 4 is split across NUMA nodes 0-1":                         {Tasks: typed(5), CPUsPerTask: typed(6)},
		"rank 0 runs on CPUs 0-7,16-23 of n1, far from its GPU 0":       {Tasks: typed(2), GPUBind: GPUBind{Mode: GPUBindList, List: list("0", "1")}},
		"the 4 ranks on n1 are unbound":                                 {Tasks: typed(4)},
		"the step holds 16 cores on n1 but its ranks can run on only 2": {Tasks: typed(2), CPUBind: CPUBind{Mode: BindCores}},
		"the step holds 1 GPU on n1 that no rank can see":               {Tasks: typed(1), GPUBind: GPUBind{Mode: GPUBindSingle, Count: 1}},
		"rank 0 runs on NUMA node 0 of n1 but takes its memory from 1":  {Tasks: typed(2), MemoryBind: MemoryBind{Mode: MemoryList, List: list("1")}},
	} {
		mistakes := Explain(job, []Request{request}, mustPlace(t, job, Usage{}, request)).Mistakes
		if len(mistakes) != 1 || !strings.HasPrefix(mistakes[0], want) {
			t.Errorf("got %q, want only %q", mistakes, want)
		}
	}
}

func TestGoodPlansHaveNoMistakes(t *testing.T) {
	job := jobOf(1, machineOf(2, 8, 2, "8-15,24-31", "0-7,16-23"))
	for _, request := range []Request{
		{}, {Tasks: typed(2)}, {Tasks: typed(32)}, {Tasks: typed(4), CPUsPerTask: typed(8)}, {Tasks: typed(4), CPUBind: CPUBind{Mode: BindAuto}},
	} {
		if mistakes := Explain(job, []Request{request}, mustPlace(t, job, Usage{}, request)).Mistakes; mistakes != nil {
			t.Errorf("-n %d: %q", request.Tasks.Value, mistakes)
		}
	}
}
