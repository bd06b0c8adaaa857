package engine

// This file deals a step's hardware threads to its tasks, in the order that -m asks for.

import (
	"slices"

	"glaunch/engine/idset"
)

// A thread is one of the machine's. Those that the step may not use have no core.
type thread struct {
	core        *core
	cpu         int
	firstOfCore bool
}

// A lane is one socket's threads, siblings next to each other.
type lane struct {
	threads []thread
	next    int
	tasks   int
}

func (l *lane) isSpent() bool { return l.next >= len(l.threads) }

func (l *lane) finishCore() {
	for !l.isSpent() && !l.threads[l.next].firstOfCore {
		l.next++
	}
}

// dealing is how a dealer departs from handing out each thread once. The zero value does just that.
type dealing struct {
	widensToCores  bool
	freshCores     bool
	tasksPerSocket int // in each round of the block order; 0 for any number
}

// dealingAsked has all that a site's one task per core does to a step, which counts and takes cores as elsewhere.
func (n *nodePlacer) dealingAsked() dealing {
	toCores := n.part.Binding == BindCores
	bySite := n.job.Defaults.OneTaskPerCore && !n.TasksPerCore.Given() && n.Hint != HintMultithread
	return dealing{
		widensToCores:  toCores && !n.CPUBind.OneThread,
		freshCores:     toCores || n.wholeCores || bySite,
		tasksPerSocket: n.TasksPerSocket.Value,
	}
}

type dealer struct {
	*nodePlacer
	dealing
	lanes   []lane
	current int
	wrapped bool // some thread may have been dealt twice
}

func (n *nodePlacer) newDealer(how dealing) *dealer {
	hardware, taken := n.node.Machine.Cores, n.cores
	threads := slices.Grow(n.scratch.threads[:0], len(hardware)*hardware[0].CPUs.Len())
	lanes := make([]lane, hardware[len(hardware)-1].Socket+1)
	for position := range hardware {
		var c *core
		if len(taken) > 0 && taken[0].position == position {
			c, taken = &taken[0], taken[1:]
		}
		lane := &lanes[hardware[position].Socket]
		start := len(threads) - len(lane.threads)
		threads = appendThreads(threads, hardware[position].CPUs, c)
		lane.threads = threads[start:]
	}
	n.scratch.threads = threads
	return &dealer{nodePlacer: n, lanes: lanes, dealing: how}
}

// appendThreads adds the threads of a physical core, of which c is the step's part, if it has any.
func appendThreads(threads []thread, cpus idset.Set, c *core) []thread {
	start, usable := len(threads), 0
	for cpu := range cpus.All() {
		next := thread{cpu: cpu, firstOfCore: len(threads) == start}
		if c != nil && usable < c.threads && c.owned.Has(cpu) {
			next.core = c
			usable++
		}
		threads = append(threads, next)
	}
	return threads
}

// threadOrder is the order of the sockets. A plane goes straight through the cores, however they were picked.
func (d *demand) threadOrder() Order {
	isPlane := d.Distribution.Nodes == Plane || d.Distribution.Nodes == Arbitrary && d.Distribution.PlaneSize > 0
	if isPlane || d.Distribution.Sockets == DefaultOrder && d.job.Defaults.BlockAcrossSockets {
		return Block
	}
	return d.Distribution.Sockets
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

// nextThread also walks over the threads that the step may not use, because srun starts a second round on the socket
// where it last saw any thread. On cores 0-1 and 8 of two sockets of 8, six tasks get cores 0, 8, 1, 0, 8 and 1.
func (d *dealer) nextThread() thread {
	for {
		for origin := d.current; d.lanes[d.current].isSpent(); {
			d.nextLane()
			if d.current == origin {
				d.startOver()
			}
		}
		lane := &d.lanes[d.current]
		next := lane.threads[lane.next]
		lane.next++
		if next.core != nil {
			return next
		}
	}
}

func (d *dealer) nextLane() { d.current = (d.current + 1) % len(d.lanes) }

func (d *dealer) startOver() {
	d.wrapped = true
	for index := range d.lanes {
		d.lanes[index].next, d.lanes[index].tasks = 0, 0
	}
	if d.threadOrder() == Block {
		d.current = 0
	}
}

func (d *dealer) endTask() {
	if d.freshCores {
		d.leaveCores()
	}
	switch lane := &d.lanes[d.current]; d.threadOrder() {
	case FullCyclic:
	case Block:
		lane.tasks++
		if lane.tasks == d.tasksPerSocket {
			lane.next = len(lane.threads)
		}
	default:
		d.nextLane()
	}
}

// leaveCores passes over what a task left of its cores. srun works that out from -c alone: it passes over nothing
// after whole cores' worth, even if those were first threads, and under fcyclic it does so on the next task's socket.
func (d *dealer) leaveCores() {
	switch first := &d.cores[0]; {
	case !d.wholeCores && d.threadsOn(d.node) == 1 && d.cpusEach%first.CPUs.Len() == 0:
	case d.wholeCores || d.threadOrder() != FullCyclic:
		for index := range d.lanes {
			d.lanes[index].finishCore()
		}
	case d.cpusEach < first.threads:
		d.lanes[d.current].next += first.threads - d.cpusEach
	default:
		d.lanes[d.current].next += d.cpusEach % first.threads
	}
}
