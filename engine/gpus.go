package engine

// This file picks a step's GPUs on a node.

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// freeGPUs are the job's GPUs of the wanted type that no step holds.
func (d *demand) freeGPUs(node *Node, load load) idset.Set {
	free, wanted := node.GPUs.Without(load.gpus), d.GPUs.Type
	if d.gpus.repeats == impliedGPUs && wanted == "" {
		wanted = node.ImpliedGPUType
	}
	if wanted == "" && free.Last() < len(node.Machine.GPUs) {
		return free
	}
	var matching idset.Builder
	for id := range free.All() {
		if id < len(node.Machine.GPUs) && isOfType(&node.Machine.GPUs[id], wanted) {
			matching.Add(id)
		}
	}
	return matching.Take()
}

// isOfType goes by the GPU's GRES label. Without one it looks in the model's name for each word
// of a type such as "a100_80gb", and an unknown model passes.
func isOfType(gpu *topology.GPU, wanted string) bool {
	if gpu.Type != "" && wanted != "" {
		return gpu.Type == wanted
	}
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	model := strings.Join(strings.FieldsFunc(strings.ToLower(gpu.Model), isGap), "")
	for word := range strings.FieldsFuncSeq(strings.ToLower(wanted), isGap) {
		if model != "" && !strings.Contains(model, word) {
			return false
		}
	}
	return true
}

// cpusNear returns the job's CPUs beside the GPUs: all of them if there is no GPU, or one of unknown place.
func cpusNear(node *Node, gpus idset.Set) (near idset.Set) {
	for id := range gpus.All() {
		cpus := node.Machine.GPUs[id].Near
		if cpus.Empty() {
			return node.CPUs
		}
		near = near.Union(cpus)
	}
	if gpus.Empty() {
		return node.CPUs
	}
	return near.Intersect(node.CPUs)
}

// pickGPUs takes the least used GPUs, and of those the ones near free cores, lowest id first.
func (n *nodePlacer) pickGPUs(count int) idset.Set {
	if count == 0 {
		return idset.Set{}
	}
	free := n.freeGPUs(n.node, n.load)
	if n.choosesGPUs() {
		count = max(count, n.gpus.choice)
	}
	if count >= free.Len() {
		return free
	}
	ids, freeCPUs := free.IDs(), ownedCPUs(n.cores)
	rank := func(id int) int {
		room := freeCPUs.Common(cpusNear(n.node, idset.Of(id)))
		if !n.enforcesLocality() {
			room = min(room, 1)
		}
		if n.Sharing == Booked {
			return n.load.overlapsOfGPU(id) - min(room, n.cpusWanted)*unlimited
		}
		return n.load.overlapsOfGPU(id)*unlimited - min(room, n.cpusWanted)
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	if (n.binding == BindAuto || n.enforcesLocality() && n.exact) && len(n.load.overlapping) == 0 && len(n.cores) > 0 {
		ids = n.roomiestFirst(ids, count)
	}
	return idset.Of(ids[:count]...)
}

// choosesGPUs reports whether the tasks pick theirs from more GPUs than the step will hold.
func (n *nodePlacer) choosesGPUs() bool {
	ownBinding := n.GPUBind.Mode == GPUBindUnnamed || n.GPUBind.Mode == GPUBindPerTask && n.GPUBind.Count == n.gpus.perTask
	return n.gpus.choice > 0 && ownBinding && len(n.load.overlapping) == 0
}

func (n *nodePlacer) distance(cpus idset.Set, gpu int) distance {
	switch near := n.node.Machine.GPUs[gpu].Near; {
	case near.Empty() || near.Contains(cpus):
		return beside
	case near.Meets(cpus):
		return partlyNear
	}
	return far
}
