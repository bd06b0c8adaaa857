package engine

// This file fills in one node's part of a step: its GPUs, its cores, and each task's bindings.

import (
	"fmt"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// A core is the job's part of a physical core.
type core struct {
	*topology.Core
	position int       // in the machine
	owned    idset.Set // the job's threads
	threads  int       // how many of them count as CPUs
	overlaps int
	taken    bool
}

// counted returns the threads that count as CPUs.
func (c *core) counted() idset.Set { return c.owned.Lowest(c.threads) }

// scratch is reused from node to node.
type scratch struct {
	cores   []core
	threads []thread
}

// A nodePlacer is one node while its part is being filled.
type nodePlacer struct {
	*demand
	node  *Node
	load  load
	part  *NodePlan
	cores []core // at first the free ones, then the step's
	// cpusEach is cpusPerTask, or each task's part of what --cpus-per-gpu gives.
	cpusEach, cpusWanted int
}

// fillParts works out only the first of a run of alike nodes.
func (d *demand) fillParts(parts []NodePlan, chosen []offer) error {
	for index := range parts {
		if index > 0 && d.areAlike(chosen[index-1], chosen[index]) {
			parts[index].imitate(&parts[index-1])
		} else if err := d.fillPart(&parts[index], chosen[index].gpusTaken); err != nil {
			return err
		}
		parts[index].GRES = d.gresOn(&d.job.Nodes[parts[index].Index])
	}
	return nil
}

func (d *demand) areAlike(a, b offer) bool {
	return a.tasksTaken == b.tasksTaken && a.gpusTaken == b.gpusTaken &&
		d.loadOn(a.node).isIdle() && d.loadOn(b.node).isIdle() && d.job.Nodes[a.node].isLike(&d.job.Nodes[b.node])
}

func (n *Node) isLike(other *Node) bool {
	return n.MemoryMB == other.MemoryMB && n.CPUs.Equal(other.CPUs) && n.GPUs.Equal(other.GPUs) && n.Machine.HasLayoutOf(other.Machine)
}

func (p *NodePlan) imitate(model *NodePlan) {
	p.CPUs, p.GPUs, p.MemoryMB, p.MemoryLimitMB, p.Binding = model.CPUs, model.GPUs, model.MemoryMB, model.MemoryLimitMB, model.Binding
	for local, task := range model.Tasks {
		task.Rank = p.Tasks[local].Rank
		p.Tasks[local] = task
	}
}

func (d *demand) fillPart(part *NodePlan, gpus int) error {
	n := nodePlacer{demand: d, node: &d.job.Nodes[part.Index], load: d.loadOn(part.Index), part: part}
	tasks := len(part.Tasks)
	n.cpusWanted = max(tasks*d.cpusPerTask, gpus*d.GPUs.CPUsPerGPU.Value)
	n.cpusEach = n.cpusWanted / tasks
	n.findFreeCores()
	part.GPUs = n.pickGPUs(gpus)
	if err := n.keepAllowedCores(); err != nil {
		return err
	}
	if err := n.bindCPUs(); err != nil {
		return err
	}
	if err := n.bindGPUs(); err != nil {
		return err
	}
	part.MemoryMB, part.MemoryLimitMB = d.memoryOn(n.node, n.cpusBooked(), gpus)
	return d.bindMemory(part, n.node.Machine)
}

func (n *nodePlacer) findFreeCores() {
	machine := n.node.Machine
	if cap(n.scratch.cores) < len(machine.Cores) {
		n.scratch.cores = make([]core, 0, len(machine.Cores))
	}
	n.cores = n.scratch.cores
	for position := range machine.Cores {
		hardware := &machine.Cores[position]
		if owned := hardware.CPUs.Intersect(n.node.CPUs); !owned.Empty() && !owned.Meets(n.load.cpus) {
			n.cores = append(n.cores, core{
				Core: hardware, position: position, owned: owned,
				threads: min(owned.Len(), n.threadsOn(n.node)), overlaps: n.load.overlapsOfCore(owned),
			})
		}
	}
}

func (n *nodePlacer) keepAllowedCores() error {
	if n.enforcesLocality() {
		near := cpusNear(n.node, n.part.GPUs)
		n.keepCores(func(c *core) bool { return c.owned.Meets(near) })
		if cpus := countCPUs(n.cores); cpus < n.cpusWanted && !n.Overcommit {
			return fmt.Errorf("%s needs %s near its GPUs, but %s has %d on %s; ask for fewer, or drop --gres-flags=enforce-binding",
				n.spelled(), plural(n.cpusWanted, "CPU"), n.job.Name, cpus, n.node.Name)
		}
	}
	if len(n.cores) == 0 {
		return fmt.Errorf("none of the CPUs that %s has on %s (%s) is on a usable core", n.job.Name, n.node.Name, n.node.CPUs)
	}
	return nil
}

func (n *nodePlacer) keepCores(keep func(*core) bool) {
	kept := n.cores[:0]
	for index := range n.cores {
		if keep(&n.cores[index]) {
			kept = append(kept, n.cores[index])
		}
	}
	n.cores = kept
}

func (n *nodePlacer) cpusBooked() int {
	if n.exact {
		return min(n.cpusWanted, countCPUs(n.cores))
	}
	return countCPUs(n.cores)
}

func countCPUs(cores []core) (cpus int) {
	for index := range cores {
		cpus += cores[index].threads
	}
	return cpus
}

func ownedCPUs(cores []core) idset.Set {
	var cpus idset.Builder
	for index := range cores {
		cpus.AddAll(cores[index].owned)
	}
	return cpus.Take()
}
