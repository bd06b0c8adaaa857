package codec

// This file describes the engine's types. A change here needs a new store.Version.

import (
	"glaunch/engine"
	"glaunch/engine/topology"
)

// Allocation describes a job's resources.
func Allocation(c *Coder, a *engine.Allocation) {
	String(c, &a.Name)
	Int(c, &a.ThreadsPerCore)
	Bool(c, &a.Defaults.BlockAcrossSockets)
	Bool(c, &a.Defaults.PackNodes)
	Bool(c, &a.Defaults.Unconfined)
	Bool(c, &a.EnforceBinding)
	Bool(c, &a.Defaults.OneTaskPerCore)
	Bool(c, &a.Defaults.WholeStepsTakeGPUs)
	Ints(c, &a.Defaults.Binding, &a.Defaults.Fallback)
	Slice(c, &a.Nodes, node)
	if c.reading() {
		readMachines(c, a.Nodes)
	} else {
		writeMachines(c, a.Nodes)
	}
}

func node(c *Coder, n *engine.Node) {
	String(c, &n.Name)
	Set(c, &n.CPUs)
	Set(c, &n.GPUs)
	Ints(c, &n.ImpliedGPUs, &n.HetGroup, &n.CPULimit)
	String(c, &n.ImpliedGPUType)
	Int(c, &n.MemoryMB)
	Slice(c, &n.Features, String)
	known := n.Features != nil
	if Bool(c, &known); known && n.Features == nil {
		n.Features = []string{}
	}
}

// writeMachines gives each node a machine's number, and spells a machine out only where it first appears.
func writeMachines(c *Coder, nodes []engine.Node) {
	numbers := map[string]int{}
	var text string
	for index := range nodes {
		if index == 0 || nodes[index].Machine != nodes[index-1].Machine {
			text = Encode(nodes[index].Machine, machine)
		}
		if number, seen := numbers[text]; seen {
			Int(c, &number)
			continue
		}
		numbers[text] = int(c.number(uint64(len(numbers))))
		c.output = append(c.output, text...)
	}
}

func readMachines(c *Coder, nodes []engine.Node) {
	var machines []*topology.Machine
	for index := range nodes {
		number := c.number(0)
		if number > uint64(len(machines)) {
			c.fail()
			return
		}
		if number == uint64(len(machines)) {
			machines = append(machines, &topology.Machine{})
			machine(c, machines[number])
		}
		nodes[index].Machine = machines[number]
	}
}

func machine(c *Coder, m *topology.Machine) {
	Slice(c, &m.Cores, core)
	Slice(c, &m.GPUs, gpu)
	Set(c, &m.MemoryOnly)
}

func core(c *Coder, core *topology.Core) {
	Set(c, &core.CPUs)
	Ints(c, &core.Socket, &core.NUMA, &core.Cache)
}

func gpu(c *Coder, g *topology.GPU) {
	for _, text := range []*string{&g.Token, &g.Model, &g.UUID, &g.PCI} {
		String(c, text)
	}
	String(c, &g.Vendor)
	Ints(c, &g.SlurmID, &g.Minor)
	Set(c, &g.Near)
	Slice(c, &g.Links, Int)
}

// Requests describes what a step asks for.
func Requests(c *Coder, requests *[]engine.Request) { Slice(c, requests, request) }

func request(c *Coder, r *engine.Request) {
	counts(c, &r.Tasks, &r.MinNodes, &r.CPUsPerTask, &r.TasksPerNode, &r.TasksPerSocket, &r.TasksPerCore,
		&r.SocketsPerNode, &r.CoresPerSocket, &r.ThreadsPerCore)
	Int(c, &r.MaxNodes)
	Int(c, &r.Hint)
	Bool(c, &r.Exact)
	Bool(c, &r.Whole)
	Bool(c, &r.Overcommit)
	Int(c, &r.Sharing)
	Ints(c, &r.Memory.PerNodeMB, &r.Memory.PerCPUMB, &r.Memory.PerGPUMB)
	nodeChoice(c, r)
	gpuRequest(c, &r.GPUs)
	bindings(c, r)
	Slice(c, &r.Spellings, func(c *Coder, s *engine.Spelling) {
		String(c, &s.Option)
		String(c, &s.Text)
	})
}

func counts(c *Coder, counts ...*engine.Count) {
	for _, count := range counts {
		Int(c, &count.Value)
		String(c, &count.Variable)
	}
}

func nodeChoice(c *Coder, r *engine.Request) {
	Slice(c, &r.Hosts, String)
	Slice(c, &r.Excluded, String)
	Pointer(c, &r.Relative, Int)
	String(c, &r.Feature)
	Slice(c, &r.HetGroups, Int)
	Ints(c, &r.Distribution.Nodes, &r.Distribution.Sockets)
	Int(c, &r.Distribution.PlaneSize)
	Int(c, &r.Distribution.Packing)
}

func gpuRequest(c *Coder, g *engine.GPURequest) {
	Bool(c, &g.None)
	String(c, &g.Type)
	counts(c, &g.Total, &g.PerNode, &g.PerTask, &g.TasksPerGPU, &g.CPUsPerGPU)
	Bool(c, &g.EnforceBinding)
}

func bindings(c *Coder, r *engine.Request) {
	Int(c, &r.CPUBind.Mode)
	Slice(c, &r.CPUBind.List, Set)
	Bool(c, &r.CPUBind.OneThread)
	Int(c, &r.MemoryBind.Mode)
	Slice(c, &r.MemoryBind.List, Set)
	Bool(c, &r.MemoryBind.Prefer)
	Int(c, &r.GPUBind.Mode)
	Int(c, &r.GPUBind.Count)
	Slice(c, &r.GPUBind.List, Set)
}

// Holding describes a step's part of one node.
func Holding(c *Coder, h *engine.Holding) {
	String(c, &h.Node)
	Set(c, &h.CPUs)
	Set(c, &h.GPUs)
	Int(c, &h.MemoryMB)
}

// Plan describes where a step runs.
func Plan(c *Coder, p *engine.Plan) {
	Slice(c, &p.Nodes, nodePlan)
	Ints(c, &p.Tasks, &p.NextNode)
	Int(c, &p.Sharing)
	Slice(c, &p.Components, componentPlan)
	Slice(c, &p.Warnings, String)
}

func componentPlan(c *Coder, p *engine.ComponentPlan) {
	Ints(c, &p.FirstRank, &p.Tasks, &p.CPUsPerTask, &p.TasksPerNode)
	Bool(c, &p.Exact)
	Int(c, &p.NodeOrder)
}

func nodePlan(c *Coder, p *engine.NodePlan) {
	Holding(c, &p.Holding)
	Int(c, &p.Index)
	Int(c, &p.Binding)
	Slice(c, &p.Tasks, task)
}

func task(c *Coder, t *engine.Task) {
	Ints(c, &t.Rank, &t.Component)
	Set(c, &t.CPUs)
	Set(c, &t.GPUs)
	Set(c, &t.Memory)
}
