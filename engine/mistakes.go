package engine

// This file looks through a plan for what its user is unlikely to have meant.

import (
	"fmt"
	"slices"

	"glaunch/engine/idset"
)

// An inspection is one node's part under review.
type inspection struct {
	NodePlan
	node    *Node
	sharing Sharing
	used    idset.Set // by any task
}

// mistakesOf tells each kind of mistake once, by its first example.
func mistakesOf(job *Allocation, plan Plan) (mistakes []string) {
	if plan.Sharing == ExternalLauncher {
		return nil
	}
	inspections := inspectionsOf(job, plan)
	for _, check := range []func(*inspection) string{
		(*inspection).sharedCore, (*inspection).splitRank, (*inspection).driftingRanks, (*inspection).farGPU,
		(*inspection).farMemory, (*inspection).idleCores, (*inspection).idleGPUs,
	} {
		for index := range inspections {
			if mistake := check(&inspections[index]); mistake != "" {
				mistakes = append(mistakes, mistake)
				break
			}
		}
	}
	return mistakes
}

// inspectionsOf leaves out the nodes that repeat the one before.
func inspectionsOf(job *Allocation, plan Plan) (inspections []inspection) {
	for _, part := range plan.Nodes {
		node := &job.Nodes[part.Index]
		if len(inspections) > 0 && inspections[len(inspections)-1].covers(part, node) {
			continue
		}
		var used idset.Builder
		for _, task := range part.Tasks {
			used.AddAll(task.CPUs)
		}
		inspections = append(inspections, inspection{part, node, plan.Sharing, used.Take()})
	}
	return inspections
}

func (i *inspection) covers(part NodePlan, node *Node) bool {
	sameBinding := func(a, b Task) bool { return a.CPUs.Equal(b.CPUs) && a.GPUs.Equal(b.GPUs) && a.Memory.Equal(b.Memory) }
	return i.node.isLike(node) && i.CPUs.Equal(part.CPUs) && i.GPUs.Equal(part.GPUs) && slices.EqualFunc(i.Tasks, part.Tasks, sameBinding)
}

// coresIn counts the cores that have any of the CPUs.
func (i *inspection) coresIn(cpus idset.Set) (count int) {
	for index := range i.node.Machine.Cores {
		if i.node.Machine.Cores[index].CPUs.Meets(cpus) {
			count++
		}
	}
	return count
}

func (i *inspection) sharedCore() string {
	idle := i.coresIn(i.node.CPUs) - i.coresIn(i.used)
	if idle == 0 {
		return ""
	}
	first, second, found := i.ranksOnOneCore()
	if !found {
		return ""
	}
	return fmt.Sprintf("ranks %d and %d share a core on %s while the step leaves %s of the job unused; "+
		"--cpu-bind=auto or --ntasks-per-core=1 gives each rank its own", first, second, i.Node, plural(idle, "core"))
}

// ranksOnOneCore finds two ranks that have different threads of a core, or more claim to it than it can meet.
// A rank that may run on four cores claims a quarter of each.
func (i *inspection) ranksOnOneCore() (first, second int, found bool) {
	const moreThanOne = 1.001
	cores := i.node.Machine.Cores
	claims, firstOn := make([]float64, len(cores)), make([]*Task, len(cores))
	for local := range i.Tasks {
		task := &i.Tasks[local]
		claim := 1 / float64(i.coresIn(task.CPUs))
		for index := range cores {
			if !cores[index].CPUs.Meets(task.CPUs) {
				continue
			}
			claims[index] += claim
			if other := firstOn[index]; other == nil {
				firstOn[index] = task
			} else if claims[index] > moreThanOne || !other.CPUs.Intersect(cores[index].CPUs).Meets(task.CPUs) {
				return other.Rank, task.Rank, true
			}
		}
	}
	return 0, 0, false
}

// splitRank spares a rank that is larger than any NUMA node.
func (i *inspection) splitRank() string {
	domains := numaDomains(i.node.Machine).within(i.node.CPUs)
	if len(domains) < 2 || i.Binding == BindNone && len(i.Tasks) > 1 {
		return ""
	}
	largest := 0
	for _, domain := range domains {
		largest = max(largest, domain.cpus.Len())
	}
	for _, task := range i.Tasks {
		if touched := domains.touchedBy(task.CPUs); touched.Len() > 1 && task.CPUs.Len() <= largest {
			return fmt.Sprintf("rank %d is split across NUMA nodes %s on %s; choose counts that divide a NUMA node's %s",
				task.Rank, touched, i.Node, plural(largest, "CPU"))
		}
	}
	return ""
}

func (i *inspection) driftingRanks() string {
	if i.Binding != BindNone || len(i.Tasks) < 2 {
		return ""
	}
	touched := numaDomains(i.node.Machine).touchedBy(i.CPUs)
	if touched.Len() < 2 {
		return ""
	}
	return fmt.Sprintf("the %d ranks on %s are unbound and can drift between NUMA nodes %s, away from their memory; --cpu-bind=auto keeps them in place",
		len(i.Tasks), i.Node, touched)
}

// farGPU spares a rank that sees all of the step's GPUs, as long as one is near.
func (i *inspection) farGPU() string {
	for _, task := range i.Tasks {
		if len(i.Tasks) > 1 && task.GPUs.Equal(i.GPUs) && cpusNear(i.node, task.GPUs).Meets(task.CPUs) {
			continue
		}
		for id := range task.GPUs.All() {
			if near := i.node.Machine.GPUs[id].Near; !near.Empty() && !near.Meets(task.CPUs) {
				return fmt.Sprintf("rank %d runs on CPUs %s of %s, far from its GPU %d, which is near CPUs %s%s",
					task.Rank, task.CPUs, i.Node, id, near, i.adviceForFarGPU())
			}
		}
	}
	return ""
}

func (i *inspection) adviceForFarGPU() string {
	if i.Binding == BindAuto || len(i.Tasks) == 1 {
		return ""
	}
	return "; try --cpu-bind=auto"
}

func (i *inspection) farMemory() string {
	if i.Tasks[0].Memory.Empty() {
		return ""
	}
	domains := numaDomains(i.node.Machine)
	for _, task := range i.Tasks {
		local := domains.touchedBy(task.CPUs)
		if !task.Memory.Empty() && !task.Memory.Meets(local) && !task.Memory.Meets(i.node.Machine.MemoryOnly) {
			return fmt.Sprintf("rank %d runs on NUMA node %s of %s but takes its memory from %s; --mem-bind=local keeps them together",
				task.Rank, local, i.Node, task.Memory)
		}
	}
	return ""
}

func (i *inspection) idleCores() string {
	held, used := i.coresIn(i.CPUs), i.coresIn(i.used)
	if i.sharing != Booked || used*2 > held {
		return ""
	}
	return fmt.Sprintf("the step holds %s on %s but its ranks can run on only %d; -c widens the ranks, and --exact leaves the rest to other steps",
		plural(held, "core"), i.Node, used)
}

func (i *inspection) idleGPUs() string {
	idle := i.GPUs
	for _, task := range i.Tasks {
		idle = idle.Without(task.GPUs)
	}
	if idle.Empty() || i.sharing != Booked {
		return ""
	}
	return fmt.Sprintf("the step holds %s on %s that no rank can see (%s); ask for fewer with -G or --gpus-per-task",
		plural(idle.Len(), "GPU"), i.Node, idle)
}
