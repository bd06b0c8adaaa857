package engine

// This file deals a step's hardware threads to its tasks, in the order that -m asks for.

import "glaunch/engine/idset"

type thread struct {
	cpu  int
	core *core
}

// A lane is one socket's threads, siblings next to each other.
type lane struct {
	threads []thread
	next    int
	tasks   int
	// hasTail tells that the socket goes on after the step's last core. srun starts its second
	// round on the last such socket that it searched, and tailSeen follows that search.
	hasTail, tailSeen bool
}

type dealer struct {
	*nodePlacer
	widensToCores bool
	freshCores    bool
	lanes         []lane
	current       int
	wrapped       bool // some thread was dealt twice
}

func (n *nodePlacer) newDealer(unit CPUBindMode, freshCores bool) *dealer {
	threads, cores := n.scratch.threads[:0], n.node.Machine.Cores
	if cpus := countCPUs(n.cores); cap(threads) < cpus {
		threads = make([]thread, 0, cpus)
	}
	lanes := make([]lane, cores[len(cores)-1].Socket+1)
	for index := range lanes {
		lanes[index].hasTail = true
	}
	for index := range n.cores {
		c := &n.cores[index]
		lane := &lanes[c.Socket]
		start := len(threads) - len(lane.threads)
		threads = c.appendThreads(threads)
		lane.threads, lane.hasTail = threads[start:], !n.endsItsSocket(c)
	}
	n.scratch.threads = threads
	return &dealer{nodePlacer: n, lanes: lanes, freshCores: freshCores, widensToCores: unit == BindCores && !n.CPUBind.OneThread}
}

// threadOrder is the order of the sockets. A plane goes straight through the cores, however they were picked.
func (d *demand) threadOrder() Order {
	if d.Distribution.Nodes == Plane {
		return Block
	}
	return d.socketOrder
}

func (c *core) appendThreads(threads []thread) []thread {
	end := len(threads) + c.threads
	for cpu := range c.owned.All() {
		if len(threads) == end {
			break
		}
		threads = append(threads, thread{cpu, c})
	}
	return threads
}

func (d *dealer) maskOfNextTask(int) idset.Set {
	var mask idset.Builder
	for range d.cpusEach {
		if thread := d.nextThread(); d.widensToCores {
			mask.AddAll(thread.core.owned)
		} else {
			mask.Add(thread.cpu)
		}
		if d.threadOrder() == FullCyclic {
			d.nextLane()
		}
	}
	d.endTask()
	return mask.Take()
}

func (d *dealer) nextThread() thread {
	for origin := d.current; ; {
		lane := &d.lanes[d.current]
		if lane.next < len(lane.threads) {
			lane.next++
			return lane.threads[lane.next-1]
		}
		if lane.hasTail && !lane.tailSeen {
			lane.tailSeen, origin = true, d.current
		}
		if d.nextLane(); d.current == origin {
			d.startOver()
			origin = d.current
		}
	}
}

func (d *dealer) nextLane() { d.current = (d.current + 1) % len(d.lanes) }

func (d *dealer) startOver() {
	d.wrapped = true
	for index := range d.lanes {
		d.lanes[index].next, d.lanes[index].tailSeen = 0, false
	}
	if d.threadOrder() == Block {
		d.current = 0
	}
}

func (d *dealer) endTask() {
	if d.freshCores {
		for index := range d.lanes {
			d.lanes[index].finishCore()
		}
	}
	switch lane := &d.lanes[d.current]; d.threadOrder() {
	case FullCyclic:
	case Block:
		if lane.tasks++; d.TasksPerSocket.Given() && lane.tasks%d.TasksPerSocket.Value == 0 {
			d.nextLane()
		}
	default:
		d.nextLane()
	}
}

func (l *lane) finishCore() {
	for l.next > 0 && l.next < len(l.threads) && l.threads[l.next].core == l.threads[l.next-1].core {
		l.next++
	}
}
