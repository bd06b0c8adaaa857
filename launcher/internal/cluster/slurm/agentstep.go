package slurm

// This file words the step that starts the agents.

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/text"
)

// StepGroups splits nodes into those that one step can span, since it asks the same of each.
func StepGroups(nodes []NodeAllocation) (groups [][]NodeAllocation) {
	indexOf := map[string]int{}
	for _, node := range nodes {
		request := strconv.Itoa(node.HetGroup) + strings.Join(node.requestForAll(), " ")
		if _, found := indexOf[request]; !found {
			indexOf[request], groups = len(groups), append(groups, nil)
		}
		groups[indexOf[request]] = append(groups[indexOf[request]], node)
	}
	return groups
}

// AgentOptions asks srun for one task on each of a group's nodes that sees all of
// the job there, keeps no other step waiting, and outlasts the failure of another.
func AgentOptions(group, job []NodeAllocation) []string {
	count := strconv.Itoa(len(group))
	options := []string{
		"--job-name=glaunch", "--nodelist=" + nodeList(group), "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--overlap", "--mem=0", "--cpu-bind=none", "--mpi=none",
		"--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--export=ALL", "--chdir=/",
	}
	if job[len(job)-1].HetGroup > 0 {
		options = append(options, "--het-group="+strconv.Itoa(group[0].HetGroup))
	}
	if ports := slices.MaxFunc(group, func(a, b NodeAllocation) int { return a.Ports - b.Ports }).Ports; ports > 0 {
		options = append(options, "--resv-ports="+strconv.Itoa(ports))
	}
	return append(options, group[0].requestForAll()...)
}

// sizeAgentSteps notes what the agents' step must ask for on each node because of the site and the job's other nodes.
//
// Up to 23.11 the controller drops a count of CPUs that any node of the job falls short of.
// A job's steps share the agents' ports, of which most are left to other jobs. Under stepmgr the job has only a few.
func sizeAgentSteps(nodes []NodeAllocation, config config) {
	fewest := slices.MinFunc(nodes, func(a, b NodeAllocation) int { return a.CPUs - b.CPUs }).CPUs
	var ports idset.Set
	if _, list, found := strings.Cut(config["MpiParams"], "ports="); found && !config.has("SlurmctldParameters", "enable_stepmgr") {
		list, _, _ = strings.Cut(list, ",")
		ports, _ = idset.Parse(list)
	}
	for index := range nodes {
		node := &nodes[index]
		node.LosesCPUCount = config.release() <= 2311 && node.CPUs > fewest
		node.Ports = min(2*node.CPUIDs.Len(), ports.Len()/4)
	}
}

// requestForAll asks for all that the job has on a node.
//
// Slurm gives an overlapping step what is near first, and then counts the same cores and GPUs again, so a plain
// request can come out short. A count of CPUs for the task prevents that for the cores. For the GPUs, a count a socket does:
// srun says that it ignores it, and the step gets every GPU of the job, whatever their types and numbers on each node.
func (s NodeAllocation) requestForAll() []string {
	options := []string{"--whole"}
	if surplus := s.listedCPUs() - s.CPUs; s.holdsPlacedGRES() && s.CPUs > 0 && !s.CutShort && !s.LosesCPUCount && surplus >= 0 && surplus < s.Threads {
		options = []string{"--cpus-per-task=" + strconv.Itoa(s.CPUs)}
	}
	if s.GPUs == 0 { // the step repeats the job's request
		return options
	}
	var others []string
	for _, asked := range s.Asked {
		if !asked.isGPU() {
			others = append(others, asked.option())
		}
	}
	if len(others) > 0 {
		options = append(options, "--gres="+strings.Join(others, ","))
	}
	return append(options, "--gpus-per-socket=1")
}

func (s NodeAllocation) listedCPUs() int {
	if s.coresAreCPUs() {
		return s.CPUIDs.Len() / s.Threads
	}
	return s.CPUIDs.Len()
}

// holdsPlacedGRES tells whether some of the job's devices are near only some cores.
func (s NodeAllocation) holdsPlacedGRES() bool {
	return slices.ContainsFunc(s.Installed, func(installed GRES) bool {
		return !installed.Sockets.Empty() && slices.ContainsFunc(s.Held, func(held GRES) bool { return held.Name == installed.Name })
	})
}

// Shortfall says what the agents' step lacks on a node even so, or is empty. Only the real srun can reach that.
func (s NodeAllocation) Shortfall(node engine.Node) string {
	if err := s.CheckCPUs(node); err != nil {
		return err.Error()
	}
	only := func(got, held int, noun string) string {
		return "Slurm gave glaunch's own step on " + s.Node + " only " + strconv.Itoa(got) + " of the job's " + text.Count(held, noun)
	}
	if held := min(s.GPUs, s.heldGPUs().Len()); node.GPUs.Len() < held {
		return only(node.GPUs.Len(), held, "GPU")
	}
	if held := s.ownThreads().Len(); s.holdsPlacedGRES() && !s.CutShort && s.hasShapeOf(node.Machine.Cores) && node.CPUs.Len() < held {
		return only(node.CPUs.Len(), held, "CPU")
	}
	return ""
}

// ShareVNIs tells whether tasks on all the nodes can reach each other on Slingshot, where each Slurm step has its own VNIs, and one of a single node none.
func ShareVNIs(nodes []engine.Node) bool {
	return len(nodes) == 1 || !slices.ContainsFunc(nodes, func(node engine.Node) bool { return node.VNIs == "" || node.VNIs != nodes[0].VNIs })
}
