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

// site is one node with everything on it.
type site struct {
	*engine.Node
	cpus, gpus claim
	binding    engine.CPUBindMode
	tasks      []engine.Task
}

func sitesOf(scene Scene) []site {
	sites, byName := make([]site, len(scene.Allocation.Nodes)), map[string]*site{}
	for index := range sites {
		node := &scene.Allocation.Nodes[index]
		sites[index] = site{Node: node, cpus: claim{job: node.CPUs}, gpus: claim{job: node.GPUs}}
		byName[node.Name] = &sites[index]
	}
	for _, share := range scene.Plan.Nodes {
		sites[share.Index].add(share)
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
	return sites
}

// add can come twice for a node, once for each component of the step.
func (s *site) add(share engine.NodePlan) {
	s.cpus.step, s.gpus.step = s.cpus.step.Union(share.CPUs), s.gpus.step.Union(share.GPUs)
	if s.tasks == nil {
		s.tasks, s.binding = share.Tasks, share.Binding
		return
	}
	s.tasks = append(s.tasks[:len(s.tasks):len(s.tasks)], share.Tasks...)
	if s.binding != share.Binding {
		s.binding = engine.BindUnnamed
	}
}

func (c claim) others() idset.Set { return c.held.Union(c.shared) }

func (s *site) idle() bool {
	return len(s.tasks) == 0 && s.cpus.others().Empty() && s.gpus.others().Empty()
}

func (s *site) ranks() []int {
	ranks := make([]int, len(s.tasks))
	for local, task := range s.tasks {
		ranks[local] = task.Rank
	}
	return ranks
}

// fold groups the sites whose drawings differ only in names and ranks, in the order of their first members.
func fold(sites []*site) (groups [][]*site) {
	machines, positions := map[*topology.Machine]int{}, map[string]int{}
	models := map[string]int{}
	var text key
	for _, s := range sites {
		if _, known := machines[s.Machine]; !known {
			machines[s.Machine] = number(models, text[:0].machine(s.Machine))
		}
		text = text[:0].int(machines[s.Machine]).site(s)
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

func (k key) site(s *site) key {
	k = k.int(int(s.binding))
	for _, c := range []claim{s.cpus, s.gpus} {
		k = k.sets(c.job, c.step, c.held, c.shared)
	}
	for _, task := range s.tasks {
		k = k.sets(task.CPUs, task.GPUs).int(task.Component)
	}
	return k
}
