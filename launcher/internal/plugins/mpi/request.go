package mpi

// This file says what spawned ranks ask of the job, and how many of them it can hold.

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/pmi"
)

// mostRanks is glaunch's limit for a step.
const mostRanks = 1 << 22

// requestFor models the new ranks on those of the parent's first program.
func requestFor(parent *step.Request, caller *step.Caller, programs []pmi.Program, job *engine.Allocation) (*step.Request, error) {
	if len(programs) == 0 {
		return nil, errors.New("the request names no program")
	}
	model := &parent.Components[0].Component
	invocation := options.Invocation{Step: options.Step{
		Name: path.Base(programs[0].Command[0]), Verbosity: parent.Verbosity, Quiet: parent.Quiet, KillOnBadExit: parent.KillOnBadExit,
		Propagate: parent.Propagate, PropagateGiven: parent.PropagateGiven, Unbuffered: parent.Unbuffered,
	}}
	inherited := model.Variables
	if mpiexec, _ := options.ParseMpiexec(caller.Getenv(options.MpiexecVariable)); mpiexec.Settings > 0 && mpiexec.Settings < len(model.Command) {
		inherited = slices.Concat(inherited, model.Command[1:1+mpiexec.Settings])
	}
	for _, p := range programs {
		if p.Ranks < 1 || p.Ranks > mostRanks {
			return nil, fmt.Errorf("%d ranks are not between 1 and %d", p.Ranks, mostRanks)
		}
		c := options.Component{
			Request: resourcesFor(&model.Request, p.Ranks), Command: p.Command, Dir: cmp.Or(p.Dir, model.Dir), Input: "none",
			Export: model.Export, TaskProlog: model.TaskProlog, TaskEpilog: model.TaskEpilog, Label: model.Label,
			Variables: slices.Concat(inherited, slices.DeleteFunc(slices.Clone(p.Env), isSteps)),
		}
		if p.Path != "" {
			c.Variables = append(c.Variables, "PATH="+p.Path+":"+caller.Getenv("PATH"))
		}
		if len(model.Request.CPUBind.List) == 0 { // a list names the parent's own CPUs
			c.Request.CPUBind, c.CPUBind = model.Request.CPUBind, model.CPUBind
		}
		if len(model.Request.MemoryBind.List) == 0 {
			c.Request.MemoryBind, c.MemoryBind = model.Request.MemoryBind, model.MemoryBind
		}
		if err := placeOnHosts(&c.Request, strings.ReplaceAll(p.Host, "localhost", cmp.Or(caller.Getenv("SLURMD_NODENAME"), caller.Host)), job); err != nil {
			return nil, err
		}
		invocation.Components = append(invocation.Components, c)
	}
	request := step.NewRequest(&invocation)
	for i := range request.Components {
		request.Components[i].RequireDir = programs[i].Dir != ""
	}
	return request, nil
}

// isSteps tells a variable that describes the parent's step.
func isSteps(variable string) bool { return strings.HasPrefix(variable, "SLURM") }

// resourcesFor keeps what the parent asks for each task, and nothing that it asks for a node or the step.
func resourcesFor(parent *engine.Request, ranks int) engine.Request {
	r := engine.Request{
		Tasks: engine.Count{Value: ranks}, CPUsPerTask: parent.CPUsPerTask, ThreadsPerCore: parent.ThreadsPerCore, Hint: parent.Hint,
		Excluded: parent.Excluded, Feature: parent.Feature, Exact: true, Distribution: engine.Distribution{Nodes: engine.Block, Packing: engine.NoPack},
		GPUs: engine.GPURequest{None: true}, Memory: engine.MemoryRequest{PerCPUMB: parent.Memory.PerCPUMB},
	}
	if parent.GPUs.PerTask.Given() {
		r.GPUs = engine.GPURequest{PerTask: parent.GPUs.PerTask, Type: parent.GPUs.Type}
	}
	return r
}

// placeOnHosts deals the ranks to a list of HOST or HOST:SLOTS, and starts again from the first when it runs out.
func placeOnHosts(r *engine.Request, list string, job *engine.Allocation) error {
	if list == "" {
		return nil
	}
	names := make([]string, len(job.Nodes))
	for i := range names {
		names[i] = job.Nodes[i].Name
	}
	index := hostlist.NewIndex(names)
	var slots []string
	for entry := range strings.SplitSeq(list, ",") {
		host, number, _ := strings.Cut(strings.TrimSpace(entry), ":")
		count, _ := strconv.Atoi(cmp.Or(number, "1"))
		at, found := index.Find(host)
		if !found || count < 1 {
			return fmt.Errorf("the host '%.60s' is not one of the job's nodes, as HOST or HOST:SLOTS", entry)
		}
		slots = append(slots, slices.Repeat(names[at:at+1], min(count, r.Tasks.Value-len(slots)))...)
	}
	for rank := range r.Tasks.Value {
		r.Hosts = append(r.Hosts, slots[rank%len(slots)])
	}
	r.Distribution, r.Excluded = engine.Distribution{Nodes: engine.Arbitrary}, nil
	return nil
}

// shareNodes names each rank's node, if the programs fit one after another. Left to itself, the engine would wait for a node each.
func shareNodes(request *step.Request, job *engine.Allocation, held []engine.Holding) {
	requests := request.Resources()
	for i := range requests {
		plan, err := engine.Place(*job, requests[i:i+1], engine.Usage{Held: held})
		if err != nil {
			return
		}
		held = slices.Concat(held, holdings(&plan))
		r := &requests[i]
		r.Hosts, r.Distribution = make([]string, plan.Tasks), engine.Distribution{Nodes: engine.Arbitrary}
		for _, part := range plan.Nodes {
			for _, task := range part.Tasks {
				r.Hosts[task.Rank] = part.Node
			}
		}
	}
	for i := range requests {
		request.Components[i].Request = requests[i]
	}
}

func oversubscribe(request *step.Request) {
	for i := range request.Components {
		r := &request.Components[i].Request
		r.Exact, r.Overcommit, r.Sharing = false, true, engine.Overlapping
	}
}

// universeOf counts the step's ranks, and as many more like them as the job has room for.
func universeOf(t *step.Try, chosen int) int {
	plan := &t.Booking.Plan
	if chosen > 0 || t.Ledger == nil || t.Request.Farm.List != "" {
		return cmp.Or(chosen, plan.Tasks)
	}
	job, _ := t.Nodes.Allocation()
	return universe(&job, plan, &t.Request.Components[0].Request)
}

func universe(job *engine.Allocation, plan *engine.Plan, r *engine.Request) (ranks int) {
	threads := cmp.Or(r.ThreadsPerCore.Value, job.ThreadsPerCore)
	if r.Hint == engine.HintNoMultithread || r.Hint == engine.HintComputeBound {
		threads = 1
	}
	held := map[int]engine.Holding{}
	for i := 0; i < len(plan.Nodes) && plan.Components[0].Exact; i++ {
		part, before := &plan.Nodes[i], held[plan.Nodes[i].Index]
		held[part.Index] = engine.Holding{CPUs: before.CPUs.Union(part.CPUs), GPUs: before.GPUs.Union(part.GPUs)}
		ranks += len(part.Tasks)
	}
	for i := range job.Nodes {
		ranks += room(&job.Nodes[i], held[i], r, threads)
	}
	return max(ranks, plan.Tasks)
}

// room is how many ranks fit beside a holding, which takes whole cores from other steps. A limit of 0 threads a core is none.
func room(node *engine.Node, held engine.Holding, r *engine.Request, threads int) int {
	if node.Machine.CoresAreCPUs {
		threads = 1
	}
	var cpus, lost int
	for i := range node.Machine.Cores {
		core := node.Machine.Cores[i].CPUs
		count := core.Common(node.CPUs)
		count = min(count, cmp.Or(threads, count))
		cpus += count
		if core.Meets(held.CPUs) {
			lost += count
		}
	}
	ranks := (min(cpus, cmp.Or(node.CPULimit, cpus)) - lost) / max(r.CPUsPerTask.Value, 1)
	if r.GPUs.PerTask.Value > 0 {
		ranks = min(ranks, (node.GPUs.Len()-held.GPUs.Len())/r.GPUs.PerTask.Value)
	}
	return max(ranks, 0)
}
