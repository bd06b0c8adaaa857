// Package itemjob keeps the steps that a farm's item starts on that item's resources.
// The farm describes those in the item's variables, and a launcher that finds them books its step within them.
package itemjob

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/taskenv"
)

// Both variables read "JOB NODE/CPUS/GPUS/MB ...". The job's id keeps a job that the item submits from heeding them.
const (
	resourcesVariable = "GLAUNCH_ITEM_RESOURCES" // of any item
	jobVariable       = "GLAUNCH_ITEM_JOB"       // of the nearest item that runs --as-job
	longestVariable   = 100 << 10
)

// Prepare tells an item's step where it was booked. With --as-job, it also reduces the plan to one task that has all of the first node's part.
func Prepare(request *step.Request, plan *engine.Plan, jobID string, job engine.Allocation) error {
	held, own := engine.AddHoldings(nil, *plan), []string{resourcesVariable}
	described := describe(jobID, held)
	switch {
	case len(described) <= longestVariable:
		own[0] += "=" + described
	case request.Farm.AsJob:
		return fmt.Errorf("--as-job cannot describe an item of %d nodes to its steps; run it as a job of its own", len(held))
	}
	if request.Farm.AsJob {
		part := Part{held: held}
		own = append(append(own, jobVariable+"="+described), taskenv.OfJob(part.Of(job), plan)...)
		reduce(plan)
	}
	for index := range request.Components {
		c := &request.Components[index]
		c.Variables = slices.Concat(c.Variables, own)
	}
	return nil
}

func describe(jobID string, held []engine.Holding) string {
	described := []byte(jobID)
	for _, h := range held {
		described = fmt.Appendf(described, " %s/%s/%s/%d", h.Node, h.CPUs, h.GPUs, h.MemoryMB)
	}
	return string(described)
}

func reduce(plan *engine.Plan) {
	first, component := plan.Nodes[0], plan.Components[0]
	first.Binding, first.Tasks = engine.BindNone, []engine.Task{{CPUs: first.CPUs, GPUs: first.GPUs}}
	component.Tasks = 1
	plan.Nodes, plan.Components, plan.Tasks = []engine.NodePlan{first}, []engine.ComponentPlan{component}, 1
}

// Part is an item's resources. The zero value stands for a launcher that is in no item.
type Part struct {
	held      []engine.Holding
	described string
}

// IsSet reports whether the launcher is in such an item.
func (p Part) IsSet() bool { return p.held != nil }

// FindJob returns the item that the caller has for its allocation.
func FindJob(getenv func(string) string) (Part, error) { return find(getenv, jobVariable) }

// FindItem returns the item that the caller runs in.
func FindItem(getenv func(string) string) (Part, error) { return find(getenv, resourcesVariable) }

func find(getenv func(string) string, variable string) (part Part, err error) {
	part.described = getenv(variable)
	words := strings.Fields(part.described)
	if len(words) == 0 || words[0] != getenv("SLURM_JOB_ID") {
		return Part{}, nil
	}
	for _, word := range words[1:] {
		fields := append(strings.Split(word, "/"), "", "", "")
		cpus, cpusErr := idset.Parse(fields[1])
		gpus, gpusErr := idset.Parse(fields[2])
		memory, memoryErr := strconv.ParseInt(fields[3], 10, 64)
		if cmp.Or(cpusErr, gpusErr, memoryErr) != nil {
			return Part{}, fmt.Errorf("%s has %.40q, which glaunch did not write; leave it as it is, or unset it", variable, word)
		}
		part.held = append(part.held, engine.Holding{Node: fields[0], CPUs: cpus, GPUs: gpus, MemoryMB: memory})
	}
	return part, nil
}

// Of returns the part as an allocation, and for no part the whole job.
func (p Part) Of(job engine.Allocation) engine.Allocation {
	if !p.IsSet() {
		return job
	}
	held := make(map[string]engine.Holding, len(p.held))
	for _, h := range p.held {
		held[h.Node] = h
	}
	all := job.Nodes
	job.Name, job.Nodes = "this item", nil
	for _, n := range all {
		if h, found := held[n.Name]; found {
			n.CPUs, n.GPUs, n.MemoryMB = n.CPUs.Intersect(h.CPUs), n.GPUs.Intersect(h.GPUs), cmp.Or(h.MemoryMB, n.MemoryMB)
			n.ImpliedGPUs, n.CPULimit = n.GPUs.Len(), min(n.CPULimit, n.Machine.CountCPUs(n.CPUs))
			job.Nodes = append(job.Nodes, n)
		}
	}
	return job
}
