package engine

// This file works out how many of a step's tasks each node could take now.

import "glaunch/engine/idset"

// An offer is what one node can give to a step, and then what it does give.
type offer struct {
	node     int
	fits     int // tasks that have CPUs of their own
	limit    int // tasks at most; above fits only with -O
	gpus     int
	limiter  resource // what set the limit
	busy     bool
	crowding float64

	tasksTaken, gpusTaken int
}

type resource int

const (
	byCPUs resource = iota
	byCPUList
	byTasksPerNode
	byGPUs
	byCPUsPerGPU
	byMemory
)

func (o *offer) restrict(tasks int, limiter resource) {
	if tasks < o.limit {
		o.limit, o.limiter, o.fits = tasks, limiter, min(o.fits, tasks)
	}
}

func (d *demand) offerOf(index int, load load) offer {
	node := &d.job.Nodes[index]
	o := offer{node: index, busy: load.cpus.Meets(node.CPUs)}
	if node.Machine == nil || o.busy && (!d.exact || d.waitsForIdleNodes() || load.cpus.Contains(node.CPUs)) {
		return o
	}
	if len(load.gres) > 0 && !load.leaves(node, d.gresOn(node)) {
		return o
	}
	if d.Sharing != Booked {
		o.crowding = load.crowding(node)
	}
	freeGPUs := d.freeGPUs(node, load)
	cpus, tasks := d.freeCapacity(node, load, freeGPUs)
	o.fits, o.limit, o.gpus = tasks, tasks, freeGPUs.Len()
	if d.Overcommit && cpus > 0 {
		o.fits, o.limit = max(tasks, 1), MaxTasks
	}
	if d.mostOnNode > 0 {
		o.restrict(d.mostOnNode, byTasksPerNode)
	}
	if d.binding == BindCPUList {
		o.restrict(d.tasksWithFreeEntries(node, load), byCPUList)
	}
	d.restrictByGPUs(&o, o.gpus, byGPUs)
	if perGPU := d.GPUs.CPUsPerGPU; perGPU.Given() && !d.Overcommit {
		d.restrictByGPUs(&o, cpus/perGPU.Value, byCPUsPerGPU)
	}
	d.restrictByMemory(&o, cpus, node.MemoryMB-load.memoryMB)
	if d.sizing == tasksOnEachGPU {
		o.gpus = min(o.gpus, o.limit/d.gpus.tasksPerGPU)
	}
	return o
}

// waitsForIdleNodes keeps "as many tasks as fit" from depending on what happens to be free.
func (d *demand) waitsForIdleNodes() bool {
	return d.sizing == tasksThatFit && d.Relative == nil && !d.fewestNodes
}

// freeCapacity counts the CPUs of the free cores, and the tasks that they take.
func (d *demand) freeCapacity(node *Node, load load, gpus idset.Set) (cpus, tasks int) {
	cpus, tasks = d.capacityOfCores(node, load, gpus)
	if node.CPULimit > 0 {
		return min(cpus, node.CPULimit), min(tasks, node.CPULimit/d.cpusPerTask)
	}
	return cpus, tasks
}

func (d *demand) capacityOfCores(node *Node, load load, gpus idset.Set) (cpus, tasks int) {
	threads := d.threadsOn(node)
	if threads == unlimited && !d.wholeCores && !d.enforcesLocality() && load.cpus.Empty() {
		cpus = node.CPUs.Len()
		return cpus, cpus / d.cpusPerTask
	}
	allowed := node.CPUs
	if d.enforcesLocality() {
		allowed = cpusNear(node, gpus)
	}
	tally := tally{demand: d}
	for index := range node.Machine.Cores {
		core := node.Machine.Cores[index].CPUs
		if core.Meets(allowed) && !core.Intersect(node.CPUs).Meets(load.cpus) {
			tally.add(min(core.Common(node.CPUs), threads))
		}
	}
	return tally.cpus, tally.tasks()
}

func (d *demand) enforcesLocality() bool {
	asked := d.GPUs.EnforceBinding && d.exact || d.job.EnforceBinding && d.Sharing != ExternalLauncher
	return asked && !d.anyCores && !d.GPUs.None && d.binding != BindCPUList
}

func (d *demand) waiveLocality() {
	if d.enforcesLocality() {
		d.anyCores = true
		d.warn("--gres-flags=enforce-binding gives way to the step's counts, so some of its cores may be far from its GPUs")
	}
}

// A tally counts the tasks that a growing number of cores can take.
type tally struct {
	demand *demand
	cpus   int
	// With whole cores, what is left of a task's last core is lost.
	complete, begun int
}

func (t *tally) add(threads int) {
	t.cpus += threads
	t.begun += threads
	if t.begun >= t.demand.cpusPerTask {
		t.complete, t.begun = t.complete+1, 0
	}
}

func (t *tally) tasks() int {
	if t.demand.wholeCores {
		return t.complete
	}
	return t.cpus / t.demand.cpusPerTask
}

// tasksWithFreeEntries counts the leading entries of a CPU map whose cores are free.
func (d *demand) tasksWithFreeEntries(node *Node, load load) int {
	if _, found := d.foreignEntry(node); found {
		return 0
	}
	if load.cpus.Empty() {
		return unlimited
	}
	var held idset.Builder
	for _, core := range node.Machine.Cores {
		if owned := core.CPUs.Intersect(node.CPUs); owned.Meets(load.cpus) {
			held.AddAll(owned)
		}
	}
	closed := held.Take()
	for position, entry := range d.CPUBind.List {
		if entry.Meets(closed) {
			return position
		}
	}
	return unlimited
}

// foreignEntry finds an entry of the CPU map that the job cannot honour on the node.
func (d *demand) foreignEntry(node *Node) (idset.Set, bool) {
	for _, entry := range d.CPUBind.List {
		if entry.Empty() || !node.CPUs.Contains(entry) {
			return entry, true
		}
	}
	return idset.Set{}, false
}

func (d *demand) restrictByGPUs(o *offer, gpus int, limiter resource) {
	o.gpus = min(o.gpus, gpus)
	switch {
	case o.gpus < d.leastGPUs(&d.job.Nodes[o.node], 1):
		o.restrict(0, limiter)
	case d.gpus.perTask > 0:
		o.restrict(o.gpus/d.gpus.perTask, limiter)
	}
	if d.gpus.perNode > 0 {
		o.gpus = min(o.gpus, d.gpus.perNode)
	}
}

// leastTasks is the fewest tasks that a node gets if it is chosen.
func (d *demand) leastTasks(node int) int {
	switch d.sizing {
	case tasksOnEach:
		return d.tasks
	case tasksAsListed:
		return max(d.mentions[node], 1)
	case tasksOnEachGPU:
		return d.gpus.tasksPerGPU * max(d.leastGPUs(&d.job.Nodes[node], 1), 1)
	}
	return 1
}

func (d *demand) isUsable(o offer) bool {
	return o.limit >= d.leastTasks(o.node) && (d.sizing != tasksOnEachGPU || d.leastGPUs(&d.job.Nodes[o.node], 1) > 0)
}
