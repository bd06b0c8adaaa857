package engine

import (
	"strings"
	"testing"
)

// The orders are those of srun 26.05, with n2 and n4 on the first leaf switch.
func TestNodesFollowTheSwitches(t *testing.T) {
	job := jobOf(4, machineOf(1, 2, 1))
	job.Defaults.BySwitch, job.Nodes[0].Switch, job.Nodes[2].Switch = true, 1, 1
	nodesOfRanks := func(plan Plan) string {
		names := make([]string, plan.Tasks)
		for _, part := range plan.Nodes {
			for _, task := range part.Tasks {
				names[task.Rank] = part.Node[1:]
			}
		}
		return strings.Join(names, "")
	}
	for want, request := range map[string]Request{
		"22441133": {MinNodes: typed(4), Tasks: typed(8)},
		"22413":    {MinNodes: typed(4), Tasks: typed(5)},
		"1234":     {MinNodes: typed(4), Tasks: typed(4)},
		"2413":     {MinNodes: typed(4), Tasks: typed(4), Distribution: Distribution{Nodes: Block}},
		"123412":   {MinNodes: typed(4), Tasks: typed(6), Distribution: Distribution{Nodes: Cyclic}},
		"1122334":  {MinNodes: typed(4), Tasks: typed(7), Distribution: Distribution{Nodes: Plane, PlaneSize: 2}},
		"22441":    {MinNodes: typed(3), Tasks: typed(5)},
		"113":      {MinNodes: typed(2), Tasks: typed(3), Excluded: []string{"n2"}},
		"443":      {MinNodes: typed(2), Tasks: typed(3), Relative: new(2)},
	} {
		if got := nodesOfRanks(mustPlace(t, job, Usage{}, request)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	var usage Usage
	for _, want := range []string{"24", "13", "24"} {
		plan := mustPlace(t, job, usage, Request{MinNodes: typed(2), Tasks: typed(2)})
		usage.NextNode = plan.NextNode
		if got := nodesOfRanks(plan); got != want {
			t.Errorf("in turn: got %s, want %s", got, want)
		}
	}
}

func TestASitesOwnGRESIsBooked(t *testing.T) {
	job := jobOf(1, machineOf(1, 8, 1, "0-7", "0-7"))
	job.Nodes[0].GRES, job.Nodes[0].ImpliedGRES = GRES{{"fpga", 2}, {"nic", 1}}, GRES{{"fpga", 2}, {"free", 1}}
	job.Nodes[0].ImpliedGPUs = 1
	repeats := Request{Tasks: typed(1), Exact: true}
	one, gpuOnly, overlaps := repeats, repeats, repeats
	one.GRES, gpuOnly.GPUs.PerNode, overlaps.Sharing = GRES{{"fpga", 1}}, typed(1), Overlapping
	var usage Usage
	book(&usage, mustPlace(t, job, usage, repeats))
	wantBusy(t, job, usage, repeats)
	wantBusy(t, job, usage, one)
	mustPlace(t, job, usage, gpuOnly)
	mustPlace(t, job, usage, overlaps)
	usage = Usage{}
	book(&usage, wantPlan(t, "n1:0", job, usage, one))
	book(&usage, wantPlan(t, "n1:1", job, usage, one))
	wantBusy(t, job, usage, one)
	for text, want := range map[string]int64{"2": 2, "4G": 4 << 30, "a100": 0, "": 0, "4000000000P": 1 << 56} {
		if got := ParseGRESCount(text); got != want {
			t.Errorf("%q counts %d, want %d", text, got, want)
		}
	}
}

func TestTheJobsMemoryLimitsAStepAndIsBookedOnlyOnRequest(t *testing.T) {
	job := jobOf(1, machineOf(1, 4, 1))
	perCPU, perNode := MemoryRequest{PerCPUMB: 300}, MemoryRequest{PerNodeMB: 1000}
	for _, c := range []struct {
		request       Request
		booked, limit int64
	}{
		{Request{CPUsPerTask: typed(2), JobMemory: perCPU}, 0, 600},
		{Request{CPUsPerTask: typed(2), JobMemory: perCPU, Memory: perCPU}, 600, 600},
		{Request{JobMemory: perCPU, Memory: perCPU}, 1000, 1000},
		{Request{Exact: true, JobMemory: perNode}, 0, 1000},
		{Request{Exact: true, Memory: MemoryRequest{PerNodeMB: 50}}, 50, 50},
	} {
		c.request.Tasks = typed(1)
		if part := mustPlace(t, job, Usage{}, c.request).Nodes[0]; part.MemoryMB != c.booked || part.MemoryLimitMB != c.limit {
			t.Errorf("%+v books %d MB and may use %d", c, part.MemoryMB, part.MemoryLimitMB)
		}
	}
	request, usage := Request{Tasks: typed(1), Exact: true, JobMemory: perNode, Memory: perNode}, Usage{}
	book(&usage, mustPlace(t, job, usage, request))
	wantBusy(t, job, usage, request)
}

func TestWhatTheRealSrunHoldsIsClosed(t *testing.T) {
	job := jobOf(1, machineOf(1, 2, 1, "0-1", "0-1"))
	job.Foreign = holding("n1", "0", "0").Held
	wantPlan(t, "n1:1/1", job, Usage{}, Request{Tasks: typed(1), Exact: true, GPUs: GPURequest{PerNode: typed(1)}})
	wantBusy(t, job, Usage{}, Request{Tasks: typed(1), Exact: true})
}
