// Gathering what happens on each node, and folding the nodes that would look alike.

package picture

import (
	"encoding/binary"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// claim is who has which of a node's CPUs, or of its GPUs.
type claim struct {
	job, step, held, shared idset.Set
}

// nodeState is one node with everything on it.
type nodeState struct {
	*engine.Node
	cpus, gpus claim
	binding    engine.CPUBindMode
	tasks      []engine.Task
}

func statesOf(scene Scene) []nodeState {
	states, byName := make([]nodeState, len(scene.Allocation.Nodes)), map[string]*nodeState{}
	for index := range states {
		node := &scene.Allocation.Nodes[index]
		states[index] = nodeState{Node: node, cpus: claim{job: node.CPUs}, gpus: claim{job: node.GPUs}}
		byName[node.Name] = &states[index]
	}
	for _, part := range scene.Plan.Nodes {
		states[part.Index].add(part)
	}
	for _, other := range scene.Usage.Held {
		if s := byName[other.Node]; s != nil {
			s.cpus.held, s.gpus.held = s.cpus.held.Union(other.CPUs), s.gpus.held.Union(other.GPUs)
		}
	}
	for _, other := range scene.Usage.Shared {
		if s := byName[other.Node]; s != nil {
			s.cpus.shared, s.gpus.shared = s.cpus.shared.Union(other.CPUs), s.gpus.shared.Union(other.GPUs)
		}
	}
	return states
}

// add can come twice for a node, once for each component of the step.
func (s *nodeState) add(part engine.NodePlan) {
	s.cpus.step, s.gpus.step = s.cpus.step.Union(part.CPUs), s.gpus.step.Union(part.GPUs)
	if s.tasks == nil {
		s.tasks, s.binding = part.Tasks, part.Binding
		return
	}
	s.tasks = append(s.tasks[:len(s.tasks):len(s.tasks)], part.Tasks...)
	if s.binding != part.Binding {
		s.binding = engine.BindUnnamed
	}
}

func (c claim) others() idset.Set { return c.held.Union(c.shared) }

func (s *nodeState) idle() bool {
	return len(s.tasks) == 0 && s.cpus.others().Empty() && s.gpus.others().Empty()
}

func (s *nodeState) ranks() []int {
	ranks := make([]int, len(s.tasks))
	for local, task := range s.tasks {
		ranks[local] = task.Rank
	}
	return ranks
}

// fold groups the states whose drawings differ only in names and ranks, in the order of their first members.
func fold(states []*nodeState) (groups [][]*nodeState) {
	machines, positions := map[*topology.Machine]int{}, map[string]int{}
	models := map[string]int{}
	var text key
	for _, s := range states {
		if _, known := machines[s.Machine]; !known {
			machines[s.Machine] = number(models, text[:0].machine(s.Machine))
		}
		text = text[:0].int(machines[s.Machine]).nodeState(s)
		position := number(positions, text)
		if position == len(groups) {
			groups = append(groups, nil)
		}
		groups[position] = append(groups[position], s)
	}
	return groups
}

// number counts distinct keys from 0.
func number(seen map[string]int, text key) int {
	id, known := seen[string(text)]
	if !known {
		id = len(seen)
		seen[string(text)] = id
	}
	return id
}

// key spells out everything that a drawing shows, so that equal keys mean alike drawings.
type key []byte

func (k key) int(value int) key { return binary.AppendVarint(k, int64(value)) }

func (k key) sets(sets ...idset.Set) key {
	for _, set := range sets {
		k = k.int(len(set.Words()))
		for _, word := range set.Words() {
			k = binary.LittleEndian.AppendUint64(k, word)
		}
	}
	return k
}

func (k key) machine(machine *topology.Machine) key {
	k = k.int(len(machine.Cores))
	for _, core := range machine.Cores {
		k = k.sets(core.CPUs).int(core.Socket).int(core.NUMA)
	}
	for id, gpu := range machine.GPUs {
		k = append(k.sets(gpu.Near), gpuLabel(machine, id)+"\n"...)
	}
	return k
}

func (k key) nodeState(s *nodeState) key {
	k = k.int(int(s.binding))
	for _, c := range []claim{s.cpus, s.gpus} {
		k = k.sets(c.job, c.step, c.held, c.shared)
	}
	for _, task := range s.tasks {
		k = k.sets(task.CPUs, task.GPUs).int(task.Component)
	}
	return k
}
