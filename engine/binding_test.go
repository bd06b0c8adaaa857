package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

func TestTwoCoresTakeFourTasksWithNoCPUTwice(t *testing.T) {
	job := jobWithCPUs(machineOf(2, 8, 2), "0-1,16-17")
	wantPlan(t, "n1:0 16 1 17", job, Usage{}, Request{Tasks: typed(4), TasksPerNode: typed(4)})
}

func TestRanksThatCoresWouldStarveAreBoundToThreads(t *testing.T) {
	wantPlan(t, "n1:0-1,16 2,17-18 3,8,19 9,24-25 10-11,26", jobOf(1, machineOf(2, 8, 2)), Usage{}, Request{
		Tasks: typed(5), CPUsPerTask: typed(3), CPUBind: CPUBind{Mode: BindCores}, Distribution: Distribution{Nodes: Plane, PlaneSize: 2},
	})
}

func TestATaskForEveryCoreTakesEveryCore(t *testing.T) {
	job, two := jobOf(1, machineOf(1, 2, 2)), Request{Tasks: typed(2), CPUsPerTask: typed(1)}
	wantPlan(t, "n1:0,2 1,3", job, Usage{}, two)
	wantPlan(t, "n1:1 3", job, holding("n1", "0,2", ""), two)
	wantPlan(t, "n1:0 2 1 3", job, Usage{}, two, two)
}

func TestASecondRoundStartsWhereAThreadWasLastSeen(t *testing.T) {
	job := jobOf(1, machineOf(2, 6, 2))
	job.Defaults.OneTaskPerCore = true
	wantPlan(t, "n1:0-3 6-9 4-5,10-11 6-9 0-3 4-5,10-11", job, Usage{}, Request{
		Tasks: typed(6), CPUsPerTask: typed(4), ThreadsPerCore: typed(1), Overcommit: true,
	})
}

func TestCoresOfUnequalThreads(t *testing.T) {
	job := jobWithCPUs(machineOf(1, 4, 2), "0-5")
	wantPlan(t, "n1:0,4 1,5 2-3", job, Usage{}, Request{Tasks: typed(3), CPUsPerTask: typed(2)})
	wantPlan(t, "n1:0,4 1,5 2 3", job, Usage{}, Request{Tasks: typed(4)})
	wantPlan(t, "n1:2-3", job, holding("n1", "0-1,4-5", ""), Request{Tasks: typed(1), CPUsPerTask: typed(2)})
}

func TestAnExactStepTakesOrAwaitsTheCPUsOfItsMap(t *testing.T) {
	job := jobOf(1, machineOf(1, 8, 1))
	request := Request{Tasks: typed(2), Exact: true, CPUBind: CPUBind{Mode: BindCPUList, List: list("6", "3", "0")}}
	if plan := wantPlan(t, "n1:6 3", job, holding("n1", "0", ""), request); plan.Nodes[0].CPUs.String() != "3,6" {
		t.Errorf("the step holds %s", plan.Nodes[0].CPUs)
	}
	wantBusy(t, job, holding("n1", "3", ""), request)
}

// withDomains splits a machine into NUMA nodes and caches of so many cores.
func withDomains(machine *topology.Machine, numaCores, cacheCores int) *topology.Machine {
	for index := range machine.Cores {
		machine.Cores[index].NUMA, machine.Cores[index].Cache = index/numaCores, index/cacheCores
	}
	return machine
}

func TestNUMABindings(t *testing.T) {
	job := jobOf(1, withDomains(machineOf(2, 4, 1), 2, 2))
	for want, bind := range map[string]CPUBind{
		"n1:0-1 4-5 0-1":         {Mode: BindNUMA},
		"n1:0-1 2-3 4-5":         {Mode: BindNUMAByRank},
		"n1:6-7 2-3 6-7":         {Mode: BindNUMAList, List: list("3", "5")},
		"n1:0-1,6-7 2-3 0-1,6-7": {Mode: BindNUMAList, List: list("0,3", "1")},
	} {
		wantPlan(t, want, job, Usage{}, Request{Tasks: typed(3), CPUBind: bind})
	}
}

func TestMemoryBindings(t *testing.T) {
	machine := withDomains(machineOf(2, 4, 1), 2, 2)
	machine.MemoryOnly = ids("8")
	for want, bind := range map[string]MemoryBind{
		"[0-1 2-3]": {Mode: MemoryLocal},
		"[0 1]":     {Mode: MemoryByRank},
		"[3,8 3,8]": {Mode: MemoryList, List: list("3,8")},
	} {
		tasks := mustPlace(t, jobOf(1, machine), Usage{}, Request{Tasks: typed(2), MemoryBind: bind}).Nodes[0].Tasks
		if got := fmt.Sprint([]idset.Set{tasks[0].Memory, tasks[1].Memory}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestGPUMapCountsTheStepsOwnGPUs(t *testing.T) {
	request := Request{Tasks: inherited(13), GPUBind: GPUBind{Mode: GPUBindList, List: list("0", "1")}}
	for name, machine := range map[string]*topology.Machine{
		"node-wide ids":          machineOf(2, 14, 1, "0-13", "0-13", "14-27", "14-27"),
		"renumbered by a cgroup": machineOf(2, 14, 1, "14-27", "14-27"),
	} {
		job, first := jobWithCPUs(machine, "14-26"), len(machine.GPUs)-2
		job.Nodes[0].GPUs, job.Nodes[0].ImpliedGPUs = idset.Of(first, first+1), 2
		plan := mustPlace(t, job, Usage{}, request)
		for _, task := range plan.Nodes[0].Tasks {
			if !task.GPUs.Equal(idset.Of(first+task.Rank%2)) || len(plan.Warnings) > 0 {
				t.Errorf("%s: rank %d has GPU %s, with the warnings %q", name, task.Rank, task.GPUs, plan.Warnings)
			}
		}
	}
}

func dgxJob(gpus int) Allocation {
	near := slices.Concat(slices.Repeat([]string{"0-19,40-59"}, 4), slices.Repeat([]string{"20-39,60-79"}, 4))
	job := jobOf(ceilDiv(gpus, 8), machineOf(2, 20, 2, near...))
	last := &job.Nodes[len(job.Nodes)-1]
	last.GPUs = idset.Range(0, (gpus-1)%8)
	last.ImpliedGPUs = last.GPUs.Len()
	return job
}

func TestEveryGPUTotalRunsOneTaskANode(t *testing.T) {
	for gpus := 1; gpus <= 32; gpus++ {
		job := dgxJob(gpus)
		for _, total := range []Count{inherited(gpus), typed(gpus)} {
			plan := mustPlace(t, job, Usage{}, Request{MinNodes: inherited(len(job.Nodes)), GPUs: GPURequest{Total: total}})
			for index, node := range job.Nodes {
				if tasks := plan.Nodes[index].Tasks; len(tasks) != 1 || !tasks[0].CPUs.Equal(node.CPUs) || !tasks[0].GPUs.Equal(node.GPUs) {
					t.Errorf("-G %d gives %s", gpus, written(plan))
				}
			}
		}
	}
}

func TestAnInheritedGPUTotalShrinksWithTheStep(t *testing.T) {
	request := Request{MinNodes: typed(1), GPUs: GPURequest{Total: inherited(16)}}
	wantPlan(t, "n1:0-79/0-7", dgxJob(16), Usage{}, request)
	wantPlan(t, "n2:0-79/0-7", dgxJob(16), holding("n1", "", "3"), request)
}

func wantWarning(t *testing.T, want string, plan Plan) {
	t.Helper()
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], want) {
		t.Errorf("warned %q, want only %q", plan.Warnings, want)
	}
}

func TestFewerGPUsThanNodesGoToTheFirstThatHasThem(t *testing.T) {
	job, two := jobOf(3, machineOf(1, 2, 1, "0-1", "0-1")), GPURequest{Total: typed(2)}
	for _, nodes := range []Count{typed(3), inherited(3)} {
		wantWarning(t, "without a GPU", wantPlan(t, "n1:0-1/0-1 n2:0-1 n3:0-1", job, Usage{}, Request{MinNodes: nodes, GPUs: two}))
		wantPlan(t, "n1:0-1 n2:0-1/0-1 n3:0-1", job, holding("n1", "", "0-1"), Request{MinNodes: nodes, GPUs: two})
	}
	wantPlan(t, "n1:0-1/0 n2:0-1/0", job, Usage{}, Request{MinNodes: typed(1), MaxNodes: 3, GPUs: two})
}

func TestTheJobsGPUsPerTaskOutliveOtherCounts(t *testing.T) {
	job := jobOf(1, machineOf(1, 4, 1, "0-3", "0-3", "0-3"))
	with := func(tasks int, gpus GPURequest) Request {
		gpus.PerTask = inherited(1)
		return Request{Tasks: typed(tasks), Exact: true, GPUs: gpus}
	}
	wantWarning(t, "overrides -G 1", wantPlan(t, "n1:0/0 1/1", job, Usage{}, with(2, GPURequest{Total: typed(1)})))
	wantWarning(t, "overrides -G 3", wantPlan(t, "n1:0/0", job, Usage{}, with(1, GPURequest{Total: typed(3)})))
	wantWarning(t, "no task sees some", wantPlan(t, "n1:0/0", job, Usage{}, with(1, GPURequest{PerNode: typed(2)})))
	wantPlan(t, "n1:0/0 1/1 2/0", job, Usage{}, with(3, GPURequest{PerNode: typed(2)}))
	wantRefusal(t, "needs 4 GPUs, but job 4711 has 3", job, Usage{}, with(4, GPURequest{PerNode: typed(2)}))
}

func TestAGPUMapIsJudgedByTheEntriesInUse(t *testing.T) {
	job, bind := jobOf(1, machineOf(1, 3, 1, "", "")), GPUBind{Mode: GPUBindList, List: list("1", "0", "2", "3")}
	wantPlan(t, "n1:0/1 1/0", job, Usage{}, Request{Tasks: typed(2), Exact: true, GPUBind: bind})
	wantRefusal(t, "names GPU 2, but the step has 2 GPUs on n1", job, Usage{}, Request{Tasks: typed(3), GPUBind: bind})
}

func TestAGRESLabelBeatsTheModelsName(t *testing.T) {
	job := jobOf(1, machineOf(1, 1, 1, "", ""))
	job.Nodes[0].Machine.GPUs[0].Type, job.Nodes[0].Machine.GPUs[1].Type = "ampere-x", "ampere"
	of := func(label string) Request { return Request{GPUs: GPURequest{Total: typed(1), Type: label}} }
	wantPlan(t, "n1:0/1", job, Usage{}, of("ampere"))
	wantRefusal(t, `of type "a100"`, job, Usage{}, of("a100"))
	job.Nodes[0].ImpliedGPUs, job.Nodes[0].ImpliedGPUType = 1, "ampere"
	wantPlan(t, "n1:0/1", job, Usage{}, Request{})
	wantPlan(t, "n1:0/0", job, Usage{}, of(""))
}

func TestCoresAsCPUs(t *testing.T) {
	job := jobOf(1, machineOf(2, 2, 2))
	job.Nodes[0].Machine.CoresAreCPUs = true
	if cpus := job.Nodes[0].Machine.CountCPUs(ids("0-1,4")); cpus != 2 {
		t.Errorf("two cores count as %d CPUs", cpus)
	}
	pair := Request{Tasks: typed(2), CPUsPerTask: typed(2)}
	wantPlan(t, "n1:0-1,4-5 2-3,6-7", job, Usage{}, pair)
	pair.CPUBind.Mode = BindAuto
	wantPlan(t, "n1:0-1,4-5 2-3,6-7", job, Usage{}, pair)
	pair.CPUBind.Mode = BindThreads
	wantPlan(t, "n1:0-1 2-3", job, Usage{}, pair)
	wantRefusal(t, "needs 5 CPUs, but job 4711 has 4 on n1, counting a core as one CPU", job, Usage{}, Request{Tasks: typed(5)})
}

func TestTasksPerGPUOnUnevenNodes(t *testing.T) {
	for cpus, want := range map[string]string{"0-2": "n1:0/0 1/1 2/2 n2:0-2/0", "0-1": "n1:0/0 1/1 n2:0/0 1/0"} {
		job := jobWithCPUs(machineOf(1, 4, 1, "0-3", "0-3", "0-3"), cpus, cpus)
		job.Nodes[1].GPUs, job.Nodes[1].ImpliedGPUs = ids("0"), 1
		for _, total := range []Count{typed(4), inherited(4), {}} {
			request := Request{MinNodes: typed(2), GPUs: GPURequest{Total: total, TasksPerGPU: typed(1)}}
			plan := wantPlan(t, want, job, Usage{}, request)
			if reason := Explain(job, []Request{request}, plan).Reasons[0]; reason != "4 tasks, because of --ntasks-per-gpu=1" {
				t.Errorf("the reason is %q", reason)
			}
			wantBusy(t, job, holding("n1", "0", ""), request)
			request.GPUs.TasksPerGPU = typed(2)
			wantRefusal(t, "needs 8 CPUs", job, Usage{}, request)
		}
	}
}

func TestTasksPerGPUWithoutACountAreAtMostThoseThatFit(t *testing.T) {
	job := jobOf(1, machineOf(1, 4, 1, "0-3", "0-3"))
	wantPlan(t, "n1:0/0 1/1", job, Usage{}, Request{CPUsPerTask: typed(1), GPUs: GPURequest{TasksPerGPU: typed(1)}})
	wantPlan(t, "n1:0-2/0", job, Usage{}, Request{CPUsPerTask: typed(3), GPUs: GPURequest{TasksPerGPU: typed(1)}})
}

func TestStepsShareANodeGPUByGPU(t *testing.T) {
	job, usage := jobOf(1, machineOf(2, 4, 1, "4-7", "4-7", "0-3", "0-3")), Usage{}
	request := Request{Tasks: typed(1), CPUsPerTask: typed(2), GPUs: GPURequest{PerTask: typed(1), PerNode: inherited(4)}}
	for _, want := range []string{"n1:0-1/2", "n1:2-3/3", "n1:4-5/0", "n1:6-7/1"} {
		book(&usage, wantPlan(t, want, job, usage, request))
	}
	wantBusy(t, job, usage, request)
}

func TestGPUsThatCameWithAnExclusiveNodeAreNotImplied(t *testing.T) {
	job := jobOf(1, machineOf(1, 4, 1, "0-3", "0-3"))
	job.Nodes[0].ImpliedGPUs = 0
	wantPlan(t, "n1:1", job, holding("n1", "0", "0-1"), Request{Tasks: typed(1), Exact: true})
	wantPlan(t, "n1:0-3/0 0-3/0", job, Usage{}, Request{Tasks: typed(2), GPUs: GPURequest{TasksPerGPU: typed(2)}})
	wantPlan(t, "n1:0-3/0 0-3/1", job, Usage{}, Request{Tasks: typed(2), GPUBind: GPUBind{Mode: GPUBindSingle, Count: 1}})
	wantPlan(t, "n1:0-3/0", job, Usage{}, Request{GPUs: GPURequest{PerNode: typed(1), Type: "a100_80gb"}})
	wantRefusal(t, "not a multiple", job, Usage{}, Request{Tasks: typed(3), GPUs: GPURequest{TasksPerGPU: typed(2)}})
}

func TestEnforcedLocality(t *testing.T) {
	job := jobOf(1, machineOf(2, 4, 1, "4-7"))
	request := Request{Tasks: typed(1), CPUsPerTask: typed(4), GPUs: GPURequest{EnforceBinding: true}}
	wantPlan(t, "n1:4-7/0", job, Usage{}, request)
	wantBusy(t, job, holding("n1", "4", ""), request)
	request.CPUsPerTask = typed(5)
	wantWarning(t, "gives way", wantPlan(t, "n1:0,4-7/0", job, Usage{}, request))
}

func TestAJobsEnforcedLocalityHoldsForEveryStep(t *testing.T) {
	job := jobOf(1, machineOf(2, 4, 1, "4-7"))
	job.EnforceBinding = true
	wantPlan(t, "n1:4-7/0", job, Usage{}, Request{})
	wantPlan(t, "n1:0-7", job, Usage{}, Request{GPUs: GPURequest{None: true}})
	wantPlan(t, "n1:0-7/0", job, Usage{}, Request{Sharing: ExternalLauncher})
	wantWarning(t, "gives way", mustPlace(t, job, Usage{}, Request{Tasks: typed(1), CPUsPerTask: typed(5)}))
}

func TestAJobMayCountFewerCPUsThanItsCoresHave(t *testing.T) {
	job := jobOf(2, machineOf(1, 2, 2))
	job.Nodes[0].CPULimit = 3
	wantPlan(t, "n1:0,2 n2:0,2 1,3", job, Usage{}, Request{CPUsPerTask: typed(2)})
	wantRefusal(t, "needs 8 CPUs, but job 4711 has 7", job, Usage{}, Request{Tasks: typed(8)})
}

func TestClosestSaysWhenLocalityIsUnknown(t *testing.T) {
	plan := wantPlan(t, "n1:0/0-1 1/0-1", jobOf(1, machineOf(2, 1, 1, "", "")), Usage{}, Request{Tasks: typed(2), GPUBind: GPUBind{Mode: GPUBindClosest}})
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "unknown") {
		t.Errorf("warned %q", plan.Warnings)
	}
}

func TestAutoFindsTheMapsThatSitesPublish(t *testing.T) {
	auto := func(tasks int) Request { return Request{Tasks: typed(tasks), CPUBind: CPUBind{Mode: BindAuto}} }
	reversed := jobOf(1, withDomains(machineOf(1, 64, 1, "48-63", "32-47", "16-31", "0-15"), 16, 8))
	wantPlan(t, "n1:0-15/3 16-31/2 32-47/1 48-63/0", reversed, Usage{}, auto(4))
	wantPlan(t, "n1:0-31/2-3 32-63/0-1", reversed, Usage{}, auto(2))

	machine := withDomains(machineOf(1, 64, 1, "48-63", "48-63", "16-31", "16-31", "0-15", "0-15", "32-47", "32-47"), 16, 8)
	lessTheFirstOfEachCache := jobWithCPUs(machine, "1-7,9-15,17-23,25-31,33-39,41-47,49-55,57-63")
	wantPlan(t, "n1:1-7/4 9-15/5 17-23/2 25-31/3 33-39/6 41-47/7 49-55/0 57-63/1", lessTheFirstOfEachCache, Usage{}, auto(8))
}

func TestAutoGoesNextDoorWhereGPUsAreCrowded(t *testing.T) {
	everyOther := jobOf(1, withDomains(machineOf(2, 8, 1, "6-7", "6-7", "2-3", "2-3", "14-15", "14-15", "10-11", "10-11"), 2, 2))
	wantPlan(t, "n1:0-1/3 2-3/2 4-5/1 6-7/0 8-9/7 10-11/6 12-13/5 14-15/4", everyOther, Usage{}, Request{Tasks: typed(8), CPUBind: CPUBind{Mode: BindAuto}})

	lopsided := jobOf(1, machineOf(2, 4, 1, "0-3", "0-3", "4-7", "4-7", "4-7", "4-7"))
	wantPlan(t, "n1:0/0-1 4/2-3 5/4-5", lopsided, Usage{}, Request{Tasks: typed(3), Exact: true, CPUBind: CPUBind{Mode: BindAuto}})
}

func TestAutoGivesEveryRankANearGPUBeforeAnyASecond(t *testing.T) {
	job := jobOf(1, machineOf(2, 3, 1, "0-2", "0-2", "3-5", "3-5"))
	wantPlan(t, "n1:0-1/0 2,5/1 3-4/2-3", job, Usage{}, Request{Tasks: typed(3), CPUBind: CPUBind{Mode: BindAuto}})
	job = jobOf(1, machineOf(4, 3, 1, "0-2", "0-2", "3-5", "3-5", "6-8", "6-8", "9-11", "9-11"))
	wantPlan(t, "n1:0-1/0 2,5/1 3-4/2-3 6-7/4 8,11/5 9-10/6-7", job, Usage{}, Request{Tasks: typed(6), CPUBind: CPUBind{Mode: BindAuto}})
}

func TestAutoPicksGPUsThatHaveRoomBesideThem(t *testing.T) {
	job := jobOf(1, machineOf(2, 4, 1, "0-3", "0-3", "0-3", "4-7", "4-7", "4-7"))
	auto := func(tasks, cpus int) Request {
		return Request{Tasks: typed(tasks), CPUsPerTask: typed(cpus), CPUBind: CPUBind{Mode: BindAuto}, GPUs: GPURequest{PerTask: typed(1)}}
	}
	wantPlan(t, "n1:0-3/0 4-7/3", job, Usage{}, auto(2, 0))
	wantPlan(t, "n1:0-1/0 2-3/1 4-5/3 6-7/4", job, Usage{}, auto(4, 2))
	wantPlan(t, "n1:0-1/0 2-3/1", job, Usage{}, auto(2, 2))
	wantPlan(t, "n1:2-3/1 4-5/3", job, holding("n1", "0-1", "0"), auto(2, 2))
	wantPlan(t, "n1:0-3/0 4-7/2", jobOf(1, machineOf(4, 2, 1, "0-1", "2-3", "4-5", "6-7")), Usage{}, auto(2, 0))
	enforced := Request{Tasks: typed(2), CPUsPerTask: typed(4), GPUs: GPURequest{PerTask: typed(1), EnforceBinding: true}}
	wantPlan(t, "n1:0-3/0 4-7/3", job, Usage{}, enforced)
}

func TestAutoUsesThreadsOnlyWhenCoresRunOut(t *testing.T) {
	job, auto := jobOf(1, machineOf(2, 2, 2)), CPUBind{Mode: BindAuto}
	wantPlan(t, "n1:0,4 2,6", job, Usage{}, Request{Tasks: typed(2), Exact: true, CPUBind: auto})
	wantPlan(t, "n1:0 4 1 2 6 3", job, Usage{}, Request{Tasks: typed(6), CPUBind: auto})
	wantPlan(t, "n1:0-1 2-3", job, Usage{}, Request{Tasks: typed(2), Hint: HintNoMultithread, CPUBind: auto})
}
