package taskenv

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/process"
)

const (
	loopback = "127.0.0.1"
	// OuterStepVariable has the id of the real srun's step that glaunch was called in, such as a shell's. Steps do not wait for that one.
	OuterStepVariable = "GLAUNCH_OUTER_STEP"
)

// describeJob fills in what sbatch would have exported, for programs that take it for granted:
// Open MPI 4 runs as singletons without a job id and a node list.
func (s *Placed) describeJob(own *variables) {
	id, _ := process.Getenv(s.Caller, "SLURM_JOB_ID")
	if id == "" {
		id = s.JobID
		own.set("SLURM_JOB_ID", id)
		own.set("GLAUNCH_JOB_ID", id) // tells a nested glaunch that this job is not Slurm's
	}
	s.fill(own, "SLURM_JOBID", func() string { return id })
	s.describeJobNodes(own)
	s.fill(own, "SLURM_JOB_NAME", s.programName)
}

func (s *Placed) describeJobNodes(own *variables) {
	s.fill(own, "SLURM_JOB_NODELIST", s.jobNodeList)
	s.fill(own, "SLURM_NODELIST", s.jobNodeList)
	s.fill(own, "SLURM_JOB_NUM_NODES", func() string { return strconv.Itoa(len(s.Allocation.Nodes)) })
	s.fill(own, "SLURM_JOB_CPUS_PER_NODE", s.jobCPUsPerNode)
}

// describeHetGroups gives a step in a heterogeneous job the variables of its own components, where the script has the first's.
func (s *Placed) describeHetGroups(own *variables) {
	if _, set := process.Getenv(s.Caller, "SLURM_JOB_ID_HET_GROUP_1"); !set {
		return
	}
	var groups []int
	var names []string
	for _, part := range s.Plan.Nodes {
		groups, names = append(groups, s.Allocation.Nodes[part.Index].HetGroup), append(names, part.Node)
	}
	var cpus []string
	for _, group := range slices.Compact(groups) {
		suffix := "_HET_GROUP_" + strconv.Itoa(group)
		for _, name := range [...]string{"SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_NAME", "SLURM_JOB_PARTITION"} {
			if value, set := process.Getenv(s.Caller, name+suffix); set {
				own.set(name, value)
			}
		}
		counts, _ := process.Getenv(s.Caller, "SLURM_JOB_CPUS_PER_NODE"+suffix)
		cpus = append(cpus, counts)
	}
	own.set("SLURM_JOB_CPUS_PER_NODE", strings.Join(cpus, ","))
	if len(cpus) > 1 { // srun then names only the step's nodes
		own.set("SLURM_JOB_NODELIST", hostlist.Compress(names))
		own.set("SLURM_NODELIST", hostlist.Compress(names))
		own.setNumber("SLURM_JOB_NUM_NODES", len(names))
	}
}

func (s *Placed) fill(own *variables, name string, value func() string) {
	if _, set := process.Getenv(s.Caller, name); !set {
		own.setUnlessHuge(name, value())
	}
}

// WithJobNodes adds the job's nodes to a caller's variables, once for many steps and for those that see only one node.
func WithJobNodes(caller []string, job engine.Allocation) []string {
	var own variables
	(&Placed{Caller: caller, Allocation: job}).describeJobNodes(&own)
	return overlay(caller, own)
}

// OfJob gives the variables that a batch script would have in a job of these nodes and tasks.
func OfJob(job engine.Allocation, plan *engine.Plan) []string {
	var own, ofStep variables
	placed := &Placed{Allocation: job, Plan: *plan}
	placed.describeJobNodes(&own)
	placed.describeStep(&ofStep)
	for _, entry := range ofStep {
		if !strings.HasPrefix(entry, "SLURM_STEP") && !strings.HasPrefix(entry, "SLURM_LAUNCH") {
			own = append(own, entry)
		}
	}
	return own
}

func (s *Placed) programName() string {
	first := &s.Invocation.Components[0]
	command := first.Command
	if first.MultiProg != nil {
		command = first.MultiProg.Command(0)
	}
	if len(command) == 0 {
		return ""
	}
	return path.Base(command[0])
}

func (s *Placed) jobNodeList() string {
	names := make([]string, len(s.Allocation.Nodes))
	for at := range names {
		names[at] = s.Allocation.Nodes[at].Name
	}
	return hostlist.Compress(names)
}

func (s *Placed) jobCPUsPerNode() string {
	counts := make([]int, len(s.Allocation.Nodes))
	for at := range counts {
		node := &s.Allocation.Nodes[at]
		counts[at] = cmp.Or(node.CPULimit, node.Machine.CountCPUs(node.CPUs))
	}
	return runLengths(counts)
}

// describeStep gives the totals, which span all components.
func (s *Placed) describeStep(own *variables) {
	names, counts := make([]string, len(s.Plan.Nodes)), make([]int, len(s.Plan.Nodes))
	for at := range s.Plan.Nodes {
		names[at], counts[at] = s.Plan.Nodes[at].Node, len(s.Plan.Nodes[at].Tasks)
	}
	_, nested := process.Getenv(s.Caller, "GLAUNCH_CPUS")
	if outer, set := process.Getenv(s.Caller, "SLURM_STEP_ID"); set && !nested {
		own.set(OuterStepVariable, outer)
	}
	own.setNumber("SLURM_STEP_ID", s.StepID)
	own.setNumber("SLURM_STEPID", s.StepID)
	own.setNumber("SLURM_NTASKS", s.Plan.Tasks)
	own.setNumber("SLURM_NPROCS", s.Plan.Tasks)
	own.setNumber("SLURM_STEP_NUM_TASKS", s.Plan.Tasks)
	own.setNumber("SLURM_NNODES", len(names))
	own.setNumber("SLURM_STEP_NUM_NODES", len(names))
	own.setUnlessHuge("SLURM_STEP_NODELIST", hostlist.Compress(names))
	perNode := runLengths(counts)
	own.setUnlessHuge("SLURM_TASKS_PER_NODE", perNode)
	own.setUnlessHuge("SLURM_STEP_TASKS_PER_NODE", perNode)
	own.set("SLURM_LAUNCH_NODE_IPADDR", s.addressOf(s.Host))
}

// describePorts gives the step one port more than it has tasks on a node, as srun does. Two
// go with each CPU of its first node, so that steps which hold other CPUs there get other ports.
func (s *Placed) describePorts(own *variables) {
	first := &s.Plan.Nodes[0]
	node := &s.Allocation.Nodes[first.Index]
	pool, _ := idset.Parse(node.Ports)
	if pool.Empty() {
		return
	}
	all, wanted := pool.IDs(), 0
	for at := range s.Plan.Nodes {
		wanted = max(wanted, len(s.Plan.Nodes[at].Tasks)+1)
	}
	var ports []int
	for position, cpu := range node.CPUs.IDs() {
		if first.CPUs.Has(cpu) {
			ports = append(ports, all[2*position%len(all)], all[(2*position+1)%len(all)])
		}
	}
	own.set("SLURM_STEP_RESV_PORTS", idset.Of(ports...).Lowest(wanted).String())
}

func (s *Placed) describeComponent(own *variables, component int) {
	asked, placed := &s.Invocation.Components[component], &s.Plan.Components[component]
	*own = append(*own, asked.Variables...)
	if placed.TasksPerNode > 0 {
		own.setNumber("SLURM_NTASKS_PER_NODE", placed.TasksPerNode)
	} else {
		own.unset("SLURM_NTASKS_PER_NODE")
	}
	distribution := asked.Request.Distribution
	own.set("SLURM_DISTRIBUTION", spellDistribution(placed.NodeOrder, distribution))
	if placed.NodeOrder == engine.Plane {
		own.setNumber("SLURM_DIST_PLANESIZE", distribution.PlaneSize)
	}
}

func spellDistribution(nodes engine.Order, asked engine.Distribution) string {
	orders := [...]string{engine.DefaultOrder: "block", engine.Block: "block", engine.Cyclic: "cyclic",
		engine.FullCyclic: "fcyclic", engine.Plane: "plane", engine.Arbitrary: "arbitrary"}
	text := orders[nodes]
	if asked.Sockets != engine.DefaultOrder {
		text += ":" + orders[asked.Sockets]
	}
	return text + [...]string{engine.Pack: ",Pack", engine.NoPack: ",NoPack"}[asked.Packing]
}

// addressOf returns how all of the step's tasks can reach a node. A node's name may
// not resolve on a desktop, and in a rehearsal is made up, so loopback serves where it can.
func (s *Placed) addressOf(node string) string {
	if cluster, _ := process.Getenv(s.Caller, "GLAUNCH_CLUSTER"); cluster != "" || len(s.Plan.Nodes) == 1 && s.Plan.Nodes[0].Node == node {
		return loopback
	}
	return node
}
