package engine

import (
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// Each run places a series of steps in one job, booking those that fit.
func TestEveryPlanIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, usage := drawJob(t), Usage{}
		for range 12 {
			requests := []Request{drawRequest(t, job)}
			if oneIn(t, 6) {
				requests = append(requests, drawRequest(t, job))
				requests[1].Sharing = requests[0].Sharing
			}
			plan, err := Place(job, requests, usage)
			if err != nil {
				checkFailure(t, job, requests, usage, err)
				continue
			}
			checkRanks(t, requests, plan)
			for _, part := range plan.Nodes {
				checkPart(t, job.Nodes[part.Index], part)
				checkCPUsAsked(t, requests, part)
				if plan.Sharing == Booked {
					checkNothingIsBookedTwice(t, job.Nodes[part.Index], part, usage)
				}
			}
			if len(Explain(job, requests, plan).Reasons) == 0 {
				t.Fatal("the plan has no reasons")
			}
			book(&usage, plan)
		}
	})
}

func TestTheShortSearchChoosesAsTheFullOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, usage := drawJob(t), Usage{}
		for range 20 {
			request := drawRequest(t, job)
			request.MinNodes = typed(upTo(t, 1, 2))
			step := step{job: &job, requests: []Request{request}, sharing: request.Sharing}
			if d, err := step.demandOf(0, nil); err == nil {
				d.loads = loadsOf(&job, usage, request.Sharing)
				short, full := d.firstThatDo(usage.NextNode), d.chooseFrom(d.offersInSearchOrder(usage.NextNode))
				if short != nil && !slices.Equal(short, full) {
					t.Fatalf("the short search takes %v, the full one %v", short, full)
				}
			}
			if plan, err := Place(job, step.requests, usage); err == nil {
				book(&usage, plan)
			}
		}
	})
}

func checkFailure(t *rapid.T, job Allocation, requests []Request, usage Usage, err error) {
	_, idleErr := Place(job, requests, Usage{})
	if errors.Is(err, ErrBusy) != (idleErr == nil) || errors.Is(err, ErrBusy) && (len(usage.Held) == 0 || requests[0].Sharing != Booked) {
		t.Fatalf("beside %d steps: %v; in the idle job: %v", len(usage.Held), err, idleErr)
	}
}

func checkRanks(t *rapid.T, requests []Request, plan Plan) {
	var ranks, nodes []int
	for _, part := range plan.Nodes {
		nodes = append(nodes, part.Index)
		for _, task := range part.Tasks {
			ranks = append(ranks, task.Rank)
		}
	}
	slices.Sort(ranks)
	if !slices.Equal(ranks, idset.Range(0, plan.Tasks-1).IDs()) || idset.Of(nodes...).Len() != len(nodes) {
		t.Fatalf("the ranks are %v on nodes %v", ranks, nodes)
	}
	for index, r := range requests {
		raised := r.GPUs.TasksPerGPU.Given() && plan.Components[index].Tasks > r.Tasks.Value
		if r.Tasks.isOwn() && r.Sharing != ExternalLauncher && !raised && plan.Components[index].Tasks != r.Tasks.Value {
			t.Fatalf("-n %d gives %d tasks", r.Tasks.Value, plan.Components[index].Tasks)
		}
	}
}

func checkPart(t *rapid.T, node Node, part NodePlan) {
	if !node.CPUs.Contains(part.CPUs) || !node.GPUs.Contains(part.GPUs) || len(part.Tasks) == 0 {
		t.Fatalf("the part %v is not in the job", part)
	}
	for _, core := range node.Machine.Cores {
		if owned := core.CPUs.Intersect(node.CPUs); owned.Meets(part.CPUs) && !part.CPUs.Contains(owned) {
			t.Fatalf("the step holds a part of core %s", owned)
		}
	}
	for _, task := range part.Tasks {
		if task.CPUs.Empty() || !part.CPUs.Contains(task.CPUs) || !part.GPUs.Contains(task.GPUs) {
			t.Fatalf("the task %v is not in its step's %v", task, part.Holding)
		}
	}
}

// checkCPUsAsked tries every group of up to eight neighbouring ranks, and all of them together.
func checkCPUsAsked(t *rapid.T, requests []Request, part NodePlan) {
	for _, r := range requests {
		if r.Overcommit || r.Sharing == ExternalLauncher || len(requests) > 1 && r.Sharing != Booked ||
			slices.Contains([]CPUBindMode{BindCPUList, BindNUMAList, BindNUMAByRank}, r.CPUBind.Mode) {
			return
		}
	}
	check := func(isMember func(local int) bool) {
		cpus, asked := idset.Set{}, 0
		for local, task := range part.Tasks {
			if isMember(local) {
				cpus, asked = cpus.Union(task.CPUs), asked+max(requests[task.Component].CPUsPerTask.Value, 1)
			}
		}
		if cpus.Len() < asked {
			t.Fatalf("ranks that asked for %d CPUs have %s between them: %v", asked, cpus, part.Tasks)
		}
	}
	check(func(int) bool { return true })
	for group := range 1 << min(len(part.Tasks), 8) {
		check(func(local int) bool { return group>>local&1 == 1 })
	}
}

func checkNothingIsBookedTwice(t *rapid.T, node Node, part NodePlan, usage Usage) {
	memory := part.MemoryMB
	for _, held := range usage.Held {
		if held.Node != part.Node {
			continue
		}
		if memory += held.MemoryMB; held.CPUs.Meets(part.CPUs) || held.GPUs.Meets(part.GPUs) {
			t.Fatalf("%v meets %v", part.Holding, held)
		}
	}
	if memory > node.MemoryMB {
		t.Fatalf("%d MB of %d are booked", memory, node.MemoryMB)
	}
}

func TestWildNumbersAreRefusedOrPlaced(t *testing.T) {
	wild := rapid.SampledFrom([]int{math.MinInt, -1, 0, 3, 1 << 16, MaxTasks, MaxTasks + 1, math.MaxInt})
	rapid.Check(t, func(t *rapid.T) {
		job := drawJob(t)
		r := drawRequest(t, job)
		r.Overcommit, r.Relative = false, new(int)
		for range 3 {
			*rapid.SampledFrom([]*int{
				&r.Tasks.Value, &r.MinNodes.Value, &r.MaxNodes, &r.CPUsPerTask.Value, &r.TasksPerNode.Value, &r.TasksPerSocket.Value,
				&r.TasksPerCore.Value, &r.SocketsPerNode.Value, &r.CoresPerSocket.Value, &r.ThreadsPerCore.Value, r.Relative,
				&r.Distribution.PlaneSize, &r.GPUBind.Count, &r.GPUs.Total.Value, &r.GPUs.PerNode.Value, &r.GPUs.PerTask.Value,
				&r.GPUs.TasksPerGPU.Value, &r.GPUs.CPUsPerGPU.Value,
			}).Draw(t, "field") = wild.Draw(t, "value")
		}
		if plan, err := Place(job, []Request{r}, Usage{}); err == nil {
			for _, part := range plan.Nodes {
				checkPart(t, job.Nodes[part.Index], part)
			}
		} else if !isFinal(err) {
			t.Fatal("an idle job is busy")
		}
	})
}

func TestAutoIsDisjointEvenAndLocal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := drawJob(t)
		job.Nodes, job.ThreadsPerCore, job.EnforceBinding = job.Nodes[:1], 0, false
		node := inspection{node: &job.Nodes[0]}
		cores := node.coresIn(node.node.CPUs)
		tasks := upTo(t, 1, cores)
		plan, err := Place(job, []Request{{Tasks: typed(tasks), CPUBind: CPUBind{Mode: BindAuto}}}, Usage{})
		if err != nil {
			t.Fatal(err)
		}
		node.NodePlan = plan.Nodes[0]
		for _, task := range node.Tasks {
			if node.coresIn(task.CPUs) != cores/tasks || node.coresIn(node.CPUs.Without(task.CPUs)) != cores-cores/tasks || task.CPUs.Meets(node.used) {
				t.Fatalf("the slots of %d cores are not equal, whole and disjoint: %v", cores, node.Tasks)
			}
			node.used = node.used.Union(task.CPUs)
		}
		if node.GPUs.Empty() {
			checkLocality(t, &node, numaDomains(node.node.Machine), cores/tasks)
			checkLocality(t, &node, domainsBy(node.node.Machine, func(c *topology.Core) int { return c.Cache }), cores/tasks)
		} else {
			checkGPUDeal(t, &node, cores/tasks)
		}
	})
}

func checkLocality(t *rapid.T, node *inspection, all domains, size int) {
	room, local := 0, 0
	for _, domain := range all {
		room += node.coresIn(domain.cpus.Intersect(node.CPUs)) / size
	}
	for _, task := range node.Tasks {
		if all.touchedBy(task.CPUs).Len() == 1 {
			local++
		}
	}
	if local != min(room, len(node.Tasks)) {
		t.Fatalf("%d ranks are local where %d could be: %v", local, room, node.Tasks)
	}
}

// checkGPUDeal wants every rank beside its GPUs if each NUMA node has room for the ranks of its own.
func checkGPUDeal(t *rapid.T, node *inspection, size int) {
	gpus, tasks := node.node.Machine.GPUs, len(node.Tasks)
	ranksOf, ranksNear, allLocal := map[int]int{}, map[string]int{}, true
	for _, task := range node.Tasks {
		if count, each := task.GPUs.Len(), node.GPUs.Len()/tasks; count < max(each, 1) || count > each+1 {
			t.Fatalf("rank %d has GPUs %s of %s", task.Rank, task.GPUs, node.GPUs)
		}
		for id := range task.GPUs.All() {
			ranksOf[id]++
			allLocal = allLocal && gpus[id].Near.Contains(task.CPUs)
		}
	}
	possible, each := tasks%node.GPUs.Len() == 0, tasks/node.GPUs.Len()
	for id := range node.GPUs.All() {
		if ranksOf[id] < max(each, 1) || ranksOf[id] > each+1 {
			t.Fatalf("GPU %d has %d of %d ranks", id, ranksOf[id], tasks)
		}
		ranksNear[gpus[id].Near.String()] += each
		possible = possible && ranksNear[gpus[id].Near.String()] <= node.coresIn(gpus[id].Near.Intersect(node.CPUs))/size
	}
	if possible && !allLocal {
		t.Fatalf("some rank is needlessly far from its GPU: %v", node.Tasks)
	}
}
