package engine

import (
	"fmt"
	"testing"

	"glaunch/engine/idset"
)

func TestSpreadingOverUnevenNodes(t *testing.T) {
	job := jobWithCPUs(machineOf(1, 4, 1), "0-3", "0-1", "0-3", "0-1")
	for want, distribution := range map[string]Distribution{
		"[[0 4 8] [1 5] [2 6 9] [3 7]]": {Nodes: Cyclic},
		"[[0 1 2] [3 4] [5 6 7] [8 9]]": {},
		"[[0 1 2 3] [4 5] [6 7 8] [9]]": {Nodes: Block, Packing: Pack},
		"[[0 1 8 9] [2 3] [4 5] [6 7]]": {Nodes: Plane, PlaneSize: 2},
	} {
		ranks := make([][]int, 4)
		for _, part := range mustPlace(t, job, Usage{}, Request{Tasks: typed(10), MinNodes: inherited(4), Distribution: distribution}).Nodes {
			for _, task := range part.Tasks {
				ranks[part.Index] = append(ranks[part.Index], task.Rank)
			}
		}
		if got := fmt.Sprint(ranks); got != want {
			t.Errorf("%+v gives %s, want %s", distribution, got, want)
		}
	}
}

func TestDefaultCounts(t *testing.T) {
	job, nodes, skip := jobWithCPUs(machineOf(1, 4, 1), "0-3", "0-2"), inherited(2), 1
	wantPlan(t, "n1:0-3 n2:0-2", job, Usage{}, Request{})
	wantPlan(t, "n1:0-1 2-3 n2:0-1", job, Usage{}, Request{MinNodes: nodes, CPUsPerTask: inherited(2)})
	wantPlan(t, "n1:0-3 0-3", job, Usage{}, Request{MinNodes: typed(1), Tasks: inherited(7), TasksPerNode: inherited(2)})
	wantPlan(t, "n1:0-3 n2:0-2", job, Usage{}, Request{MinNodes: nodes, Hosts: []string{"n2"}})
	wantPlan(t, "n2:0-2", job, Usage{}, Request{Hosts: []string{"n2"}})
	wantPlan(t, "n2:0-2", job, Usage{}, Request{MinNodes: nodes, Excluded: []string{"n1"}})
	wantPlan(t, "n2:0-2", job, Usage{}, Request{MinNodes: nodes, Relative: &skip})
	wantPlan(t, "n1:0 1 n2:0 1", job, Usage{}, Request{SocketsPerNode: typed(1), CoresPerSocket: typed(2), ThreadsPerCore: typed(1)})
	wantPlan(t, "n1:0-3 n2:0-2", job, Usage{}, Request{Sharing: ExternalLauncher, MinNodes: nodes, Tasks: inherited(7), CPUsPerTask: inherited(1)})
}

func TestOnlyATypedNodeCountWarnsOfShrinking(t *testing.T) {
	job := jobOf(2, machineOf(1, 2, 1))
	if plan := mustPlace(t, job, Usage{}, Request{Tasks: typed(1), MinNodes: inherited(2)}); len(plan.Warnings) != 0 {
		t.Errorf("warned %q", plan.Warnings)
	}
	if plan := mustPlace(t, job, Usage{}, Request{Tasks: typed(1), MinNodes: typed(2)}); len(plan.Warnings) != 1 {
		t.Errorf("warned %q", plan.Warnings)
	}
}

func TestRefusalsNameWhatIsAskedAndWhatThereIs(t *testing.T) {
	job := jobOf(1, machineOf(2, 14, 1, "0-13"))
	job.ThreadsPerCore = 1
	for want, request := range map[string]Request{
		"-n 4 -c 8 needs 32 CPUs, but job 4711 has 28 on n1": {Tasks: typed(4), CPUsPerTask: typed(8)},
		"-n 2000000000 is above the limit":                   {Tasks: typed(2000000000), Overcommit: true},
		"-N 2 needs 2 nodes, but job 4711 has 1":             {MinNodes: typed(2)},
		`node "n7" is not in job 4711`:                       {Hosts: []string{"n7"}},
		"no node of job 4711 is left after -x":               {Excluded: []string{"n1"}},
		"-G 2 needs 2 GPUs, but job 4711 has 1 on n1":        {GPUs: GPURequest{Total: typed(2)}},
		`1 GPU of type "h100", but job 4711 has 0`:           {GPUs: GPURequest{PerNode: typed(1), Type: "h100"}},
		"--mem needs 1001 MB on each node":                   {Memory: MemoryRequest{PerNodeMB: 1001}},
		"needs 100 MB for each of 28 CPUs":                   {Memory: MemoryRequest{PerCPUMB: 100}},
		"--threads-per-core=2 is more than the 1":            {ThreadsPerCore: typed(2)},
		"names CPU 28, but job 4711 has CPUs 0-27 on n1":     {CPUBind: CPUBind{Mode: BindCPUList, List: list("0", "28")}},
		"names GPU 1, but the step has 1 GPU on n1":          {GPUBind: GPUBind{Mode: GPUBindList, List: list("1")}},
		"task 2 the NUMA nodes [2], but n1 has [0-1]":        {Tasks: typed(3), MemoryBind: MemoryBind{Mode: MemoryByRank}},
		"need all of job 4711's CPUs on n1":                  {Tasks: typed(1), Exact: true, CPUBind: CPUBind{Mode: BindNUMAByRank}},
		"--ntasks-per-core=2 needs more threads of a core":   {TasksPerCore: typed(2), ThreadsPerCore: inherited(1)},
		"no heterogeneous group 1":                           {HetGroups: []int{1}},
	} {
		wantRefusal(t, want, job, Usage{}, request)
		wantRefusal(t, want, job, holding("n1", "0-27", "0"), request)
	}
}

func TestRefusalsOnSeveralNodesBlameTheRightCount(t *testing.T) {
	job := jobOf(2, machineOf(1, 4, 1, "0-3", "0-3"))
	for want, request := range map[string]Request{
		"5 CPUs on one node, but job 4711 has 4 on n1; lower -c,":        {Tasks: typed(4), CPUsPerTask: typed(5)},
		"5 CPUs on each of 2 nodes, but job 4711 has 4 on n1; lower -c,": {CPUsPerTask: typed(5)},
		"has 4 on n1; lower --ntasks-per-node or -c,":                    {TasksPerNode: typed(5)},
		"has 8 on n[1-2]; lower --ntasks-per-gpu or -c,":                 {GPUs: GPURequest{TasksPerGPU: typed(3)}},
		"needs 3 GPUs, but job 4711 has 2 on n1":                         {Tasks: typed(2), GPUs: GPURequest{PerTask: typed(3)}},
		"needs more than 1 GPU in all":                                   {MinNodes: typed(2), GPUs: GPURequest{Total: typed(1), PerNode: typed(1)}},
	} {
		wantRefusal(t, want, job, Usage{}, request)
	}
}

func TestTasksPerNodeGivesWayOnlyWhereItCannotHold(t *testing.T) {
	job := jobWithCPUs(machineOf(1, 6, 1), "0-5", "0-1")
	each := func(tasks int) Request { return Request{MinNodes: typed(2), TasksPerNode: typed(tasks), Exact: true} }
	wantBusy(t, job, holding("n2", "0", ""), each(2))
	wantWarning(t, "so n1 runs 4 tasks", wantPlan(t, "n1:0 1 2 3 n2:0 1", job, Usage{}, each(3)))
	wantRefusal(t, "--ntasks-per-node=5 needs 5 CPUs on each of 2 nodes", job, Usage{}, each(5))
}

func TestPackedTasksSpillBeyondTheNodeCount(t *testing.T) {
	job, request := jobOf(3, machineOf(1, 2, 1)), Request{Tasks: typed(3), MinNodes: typed(1), Exact: true}
	wantRefusal(t, "needs 3 CPUs", job, Usage{}, request)
	request.Distribution.Packing = Pack
	wantWarning(t, "packing takes 2 nodes", wantPlan(t, "n1:0 1 n2:0", job, Usage{}, request))
}

func TestSmallStepsFillTheJob(t *testing.T) {
	for _, sharing := range []Sharing{Booked, Overlapping} {
		job, usage, seen := jobWithCPUs(machineOf(2, 14, 1), "0-27", "0-11"), Usage{}, map[string]bool{}
		request := Request{Tasks: typed(1), CPUsPerTask: typed(1), MinNodes: inherited(2), Sharing: sharing}
		for range 40 {
			plan := mustPlace(t, job, usage, request)
			seen[written(plan)] = true
			book(&usage, plan)
		}
		if len(seen) != 40 {
			t.Errorf("40 steps of sharing %d took %d different CPUs", sharing, len(seen))
		}
		if sharing == Booked {
			wantBusy(t, job, usage, request)
		}
	}
}

func TestStepsRotateThroughTheNodes(t *testing.T) {
	job, usage := jobOf(3, machineOf(1, 2, 1)), Usage{}
	for _, want := range []string{"n1:0-1", "n2:0-1", "n3:0-1", "n1:0-1"} {
		usage.NextNode = wantPlan(t, want, job, usage, Request{Tasks: typed(1), MinNodes: inherited(3)}).NextNode
	}
}

func TestHoldingsOutsideTheAllocationDoNotBlock(t *testing.T) {
	job, whole := jobWithCPUs(machineOf(1, 4, 1), "2-3"), Request{Tasks: typed(1)}
	wantPlan(t, "n1:2-3", job, holding("n1", "0-1", ""), whole)
	wantPlan(t, "n1:2-3", job, holding("other", "2-3", ""), whole)
	wantBusy(t, job, holding("n1", "1-2", ""), whole)
}

func TestAsManyAsFitWaitsForIdleNodes(t *testing.T) {
	wantBusy(t, jobOf(1, machineOf(1, 4, 1)), holding("n1", "0", ""), Request{CPUsPerTask: typed(1)})
}

func TestMemoryIsBooked(t *testing.T) {
	job, usage := jobOf(1, machineOf(1, 4, 1)), Usage{}
	request := Request{Tasks: typed(1), CPUsPerTask: typed(2), Memory: MemoryRequest{PerCPUMB: 300}}
	book(&usage, mustPlace(t, job, usage, request))
	if booked := usage.Held[0].MemoryMB; booked != 600 {
		t.Errorf("booked %d MB", booked)
	}
	wantBusy(t, job, usage, request)
	request.Sharing = Overlapping
	wantPlan(t, "n1:2-3", job, usage, request)
}

func TestComponents(t *testing.T) {
	one, two := Request{Tasks: typed(1), MinNodes: inherited(2)}, Request{Tasks: typed(2), MinNodes: inherited(2)}
	pair, single := jobOf(2, machineOf(1, 4, 1)), jobOf(1, machineOf(1, 4, 1, "0-3"))
	wantPlan(t, "n1:0-3 n2:0-3 0-3", pair, Usage{}, one, two)
	wantPlan(t, "n2:0-3 n1:0-3", pair, Usage{}, one, Request{Hosts: []string{"n1"}})
	wantBusy(t, pair, holding("n2", "0", ""), one, two)
	if plan := wantPlan(t, "n1:0/0 1/0 2/0", single, Usage{}, one, two); len(plan.Nodes) != 1 || plan.Nodes[0].CPUs.String() != "0-2" {
		t.Errorf("the parts are %v", plan.Nodes)
	}
	wantRefusal(t, "component 2 of the step", single, Usage{}, two, two, one)
	wantPlan(t, "n1:0-3 n2:0-3", pair, Usage{}, Request{HetGroups: []int{0}}, Request{HetGroups: []int{5}})
	pair.Nodes[1].HetGroup = 1
	wantPlan(t, "n1:0-3", pair, Usage{}, Request{})
	wantPlan(t, "n2:0-3", pair, Usage{}, Request{HetGroups: []int{1}})
	wantPlan(t, "n1:0-3 n2:0-3", pair, Usage{NextNode: 1}, Request{}, Request{})
}

func TestSiteDefaults(t *testing.T) {
	with := func(defaults SiteDefaults) Allocation {
		job := jobOf(2, machineOf(2, 4, 2))
		job.Defaults = defaults
		return job
	}
	four := Request{Tasks: typed(4), MinNodes: inherited(2), Exact: true}
	wantPlan(t, "n1:0 8 4 12", with(SiteDefaults{BlockAcrossSockets: true, PackNodes: true}), Usage{}, four)
	wantPlan(t, "n1:0 1", with(SiteDefaults{OneTaskPerCore: true}), Usage{}, Request{
		Tasks: typed(2), MinNodes: typed(1), CPUBind: CPUBind{Mode: BindThreads}, Distribution: Distribution{Sockets: Block},
	})
	wantPlan(t, "n1:0,8 0,8 n2:0,8 0,8", with(SiteDefaults{Binding: BindNone}), Usage{}, four)
	wantPlan(t, "n1:0,8 4,12 1,9", with(SiteDefaults{Fallback: BindCores}), Usage{}, Request{Tasks: typed(3), MinNodes: typed(1)})
	mustPlace(t, with(SiteDefaults{OneTaskPerCore: true}), Usage{}, Request{Tasks: typed(32)})
}

func TestAnUnconfinedStepStillBooksItsCores(t *testing.T) {
	job, one := jobOf(1, machineOf(1, 4, 1)), Request{Tasks: typed(1), Exact: true}
	job.Defaults.Unconfined = true
	if held := wantPlan(t, "n1:0-3", job, holding("n1", "0", ""), one).Nodes[0].CPUs; held.String() != "1" {
		t.Errorf("the step holds %s", held)
	}
	one.CPUBind.Mode = BindCores
	wantPlan(t, "n1:0", job, Usage{}, one)
}

// A small step's cost should follow the holdings that it is told of, and hardly the size of the job.
func BenchmarkSmallStep(b *testing.B) {
	machine, request := machineOf(2, 64, 2), Request{Tasks: typed(1), CPUsPerTask: typed(1)}
	for _, nodes := range []int{10, 10000} {
		job := jobOf(nodes, machine)
		request.MinNodes = inherited(nodes)
		run := func(name string, holdings int, cpus func(int) idset.Set) {
			var usage Usage
			for index := range holdings {
				usage.Held = append(usage.Held, Holding{Node: job.Nodes[index%nodes].Name, CPUs: cpus(index / nodes)})
			}
			b.Run(fmt.Sprintf("%d nodes, %d %s", nodes, holdings, name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Place(job, []Request{request}, usage); isFinal(err) {
						b.Fatal(err)
					}
				}
			})
		}
		for _, holdings := range []int{0, 1000, 10000} {
			run("cores held", holdings, func(core int) idset.Set { return machine.Cores[core%100].CPUs })
		}
		run("nodes held", nodes, func(int) idset.Set { return job.Nodes[0].CPUs })
	}
}

func BenchmarkPlace(b *testing.B) {
	machine := machineOf(2, 64, 2, "0-63,128-191", "0-63,128-191", "64-127,192-255", "64-127,192-255")
	run := func(name string, job Allocation, request Request) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Place(job, []Request{request}, Usage{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("one task", jobOf(1, machine), Request{Tasks: typed(1), CPUsPerTask: typed(1), Exact: true, GPUs: GPURequest{None: true}})
	for _, nodes := range []int{800, 8000} {
		tasks := typed(125 * nodes)
		name := fmt.Sprintf("%d tasks on %d nodes", tasks.Value, nodes)
		run(name, jobOf(nodes, machine), Request{Tasks: tasks, CPUsPerTask: typed(2)})
		run(name+" by auto", jobOf(nodes, machine), Request{Tasks: tasks, CPUBind: CPUBind{Mode: BindAuto}})
		unlike := jobOf(nodes, machine)
		for index := range unlike.Nodes {
			unlike.Nodes[index].CPUs = unlike.Nodes[index].CPUs.Without(machine.Cores[index%len(machine.Cores)].CPUs)
		}
		run(name+" all unlike", unlike, Request{Tasks: tasks, CPUsPerTask: typed(2)})
	}
}
