package engine

// This file picks the cores of an exact step.

import (
	"slices"

	"glaunch/engine/idset"
)

// pickCores keeps as many of the free cores as the tasks need, from the best tier on.
func (n *nodePlacer) pickCores() {
	if !n.exact || n.hasTaskForEveryCore() {
		return
	}
	p := picker{nodePlacer: n, tally: tally{demand: n.demand}, near: cpusNear(n.node, n.part.GPUs)}
	if n.binding == BindCPUList {
		p.takeListed()
	}
	for !p.isDone() {
		sockets := p.bestTier()
		if len(sockets) == 0 {
			break
		}
		p.takeInTurns(sockets)
	}
	n.keepCores(func(c *core) bool { return c.taken })
}

// hasTaskForEveryCore is srun's exception: as many tasks as the machine has cores get all of the job's.
func (n *nodePlacer) hasTaskForEveryCore() bool {
	return len(n.part.Tasks) == len(n.node.Machine.Cores) && n.layout == separateNodes && !n.load.cpus.Meets(n.node.CPUs)
}

type picker struct {
	*nodePlacer
	tally tally
	near  idset.Set
}

func (p *picker) take(c *core) {
	c.taken = true
	p.tally.add(c.threads)
}

func (p *picker) isDone() bool {
	return p.tally.cpus >= p.cpusWanted && p.tally.tasks() >= len(p.part.Tasks)
}

func (p *picker) takeListed() {
	var listed idset.Builder
	for _, entry := range p.CPUBind.List[:min(len(p.CPUBind.List), len(p.part.Tasks))] {
		listed.AddAll(entry)
	}
	cpus := listed.Take()
	for index := range p.cores {
		if p.cores[index].owned.Meets(cpus) {
			p.take(&p.cores[index])
		}
	}
}

// tierOf ranks a core, lowest first. A booked step cares most for its GPUs, an overlapping one for quiet cores.
func (p *picker) tierOf(c *core) int {
	far := 1
	if c.owned.Meets(p.near) {
		far = 0
	}
	if p.Sharing == Booked {
		return far*unlimited + c.overlaps
	}
	return 2*c.overlaps + far
}

// bestTier returns the best of the cores not yet taken, socket by socket.
func (p *picker) bestTier() (sockets [][]*core) {
	tier, best := make([]*core, 0, len(p.cores)), 0
	for index := range p.cores {
		c := &p.cores[index]
		switch rank := p.tierOf(c); {
		case c.taken:
		case len(tier) == 0 || rank < best:
			tier, best = append(tier[:0], c), rank
		case rank == best:
			tier = append(tier, c)
		}
	}
	for start, end := 0, 1; start < len(tier); end++ {
		if end == len(tier) || tier[end].Socket != tier[start].Socket {
			sockets, start = append(sockets, tier[start:end]), end
		}
	}
	return sockets
}

// takeInTurns goes round the sockets. With two threads a core, -n3 -c3 takes cores 0-1, 8-9 and 2.
func (p *picker) takeInTurns(sockets [][]*core) {
	turn := p.cpusInTurn()
	for len(sockets) > 0 && !p.isDone() {
		for index, cores := range sockets {
			for goal := p.tally.cpus + turn; len(cores) > 0 && p.tally.cpus < goal && !p.isDone(); cores = cores[1:] {
				p.take(cores[0])
			}
			sockets[index] = cores
		}
		sockets = slices.DeleteFunc(sockets, func(cores []*core) bool { return len(cores) == 0 })
	}
}

// cpusInTurn follows only -m. A site's block order changes how the cores are dealt, not which are taken.
func (p *picker) cpusInTurn() int {
	switch p.Distribution.Sockets {
	case FullCyclic:
		return 1
	case Block:
		return unlimited
	}
	return p.cpusEach
}
