package engine

// This file fills in one node's share of a step: its GPUs, its cores, and each task's bindings.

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
	visitors int
	taken    bool
}

// counted returns the threads that count as CPUs.
func (c *core) counted() idset.Set { return c.owned.Lowest(c.threads) }

// scratch is reused from node to node.
type scratch struct {
	cores   []core
	threads []thread
}

// A site is one node while its share is being filled.
type site struct {
	*demand
	node  *Node
	load  load
	share *NodePlan
	cores []core // at first the free ones, then the step's
	// cpusEach is cpusPerTask, or each task's part of what --cpus-per-gpu gives.
	cpusEach, cpusWanted int
}

// fillShares works out only the first of a run of alike nodes.
func (d *demand) fillShares(shares []NodePlan, chosen []offer) error {
	for index := range shares {
		if index > 0 && d.areAlike(chosen[index-1], chosen[index]) {
			shares[index].imitate(&shares[index-1])
		} else if err := d.fillShare(&shares[index], chosen[index].gpusTaken); err != nil {
			return err
		}
	}
	return nil
}

func (d *demand) areAlike(a, b offer) bool {
	return a.tasksTaken == b.tasksTaken && a.gpusTaken == b.gpusTaken &&
		d.loads.on(a.node).isIdle() && d.loads.on(b.node).isIdle() && d.job.Nodes[a.node].isLike(&d.job.Nodes[b.node])
}

func (n *Node) isLike(other *Node) bool {
	return n.CPUs.Equal(other.CPUs) && n.GPUs.Equal(other.GPUs) && n.Machine.HasLayoutOf(other.Machine)
}

func (p *NodePlan) imitate(model *NodePlan) {
	p.CPUs, p.GPUs, p.MemoryMB, p.Binding = model.CPUs, model.GPUs, model.MemoryMB, model.Binding
	for local, task := range model.Tasks {
		task.Rank = p.Tasks[local].Rank
		p.Tasks[local] = task
	}
}

func (d *demand) fillShare(share *NodePlan, gpus int) error {
	s := site{demand: d, node: &d.job.Nodes[share.Index], load: d.loads.on(share.Index), share: share}
	tasks := len(share.Tasks)
	s.cpusWanted = max(tasks*d.cpusPerTask, gpus*d.GPUs.CPUsPerGPU.Value)
	s.cpusEach = s.cpusWanted / tasks
	s.findFreeCores()
	share.GPUs = s.pickGPUs(gpus)
	if err := s.keepAllowedCores(); err != nil {
		return err
	}
	if err := s.bindCPUs(); err != nil {
		return err
	}
	if err := s.bindGPUs(); err != nil {
		return err
	}
	share.MemoryMB = d.memoryToBook(s.cpusBooked(), gpus)
	return d.bindMemory(share, s.node.Machine)
}

func (s *site) findFreeCores() {
	machine := s.node.Machine
	if cap(s.scratch.cores) < len(machine.Cores) {
		s.scratch.cores = make([]core, 0, len(machine.Cores))
	}
	s.cores = s.scratch.cores
	for position := range machine.Cores {
		hardware := &machine.Cores[position]
		if owned := hardware.CPUs.Intersect(s.node.CPUs); !owned.Empty() && !owned.Meets(s.load.cpus) {
			s.cores = append(s.cores, core{
				Core: hardware, position: position, owned: owned,
				threads: min(owned.Len(), s.threads), visitors: s.load.visitorsOfCore(owned),
			})
		}
	}
}

func (s *site) keepAllowedCores() error {
	if s.enforcesLocality() {
		near := cpusNear(s.node, s.share.GPUs)
		s.keepCores(func(c *core) bool { return c.owned.Meets(near) })
		if cpus := countCPUs(s.cores); cpus < s.cpusWanted && !s.Overcommit {
			return fmt.Errorf("%s needs %s near its GPUs, but %s has %d on %s; ask for fewer, or drop --gres-flags=enforce-binding",
				s.spelled(), plural(s.cpusWanted, "CPU"), s.job.Name, cpus, s.node.Name)
		}
	}
	if len(s.cores) == 0 {
		return fmt.Errorf("none of the CPUs that %s has on %s (%s) is on a usable core", s.job.Name, s.node.Name, s.node.CPUs)
	}
	return nil
}

func (s *site) keepCores(keep func(*core) bool) {
	kept := s.cores[:0]
	for index := range s.cores {
		if keep(&s.cores[index]) {
			kept = append(kept, s.cores[index])
		}
	}
	s.cores = kept
}

func (s *site) cpusBooked() int {
	if s.exact {
		return min(s.cpusWanted, countCPUs(s.cores))
	}
	return countCPUs(s.cores)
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
