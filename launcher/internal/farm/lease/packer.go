package lease

import (
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

// packer cuts nodes into slots. It does so once for idle nodes that are alike.
type packer struct {
	requests []engine.Request
	allowed  map[string]bool
	tasks    int
	idle     map[string][]engine.Plan // by node
	kinds    []engine.Node            // the first of each
}

// newPacker applies -w, -x and -r itself, since it shows the engine one node at a time.
func newPacker(job engine.Allocation, requests []engine.Request, tasks int) *packer {
	p := &packer{requests: slices.Clone(requests), allowed: map[string]bool{}, tasks: tasks, idle: map[string][]engine.Plan{}}
	r := &p.requests[0]
	for index, node := range job.Nodes {
		p.allowed[node.Name] = (len(r.Hosts) == 0 || r.Hosts[0] == node.Name) && (r.Relative == nil || index >= *r.Relative)
	}
	for _, name := range r.Excluded {
		p.allowed[name] = false
	}
	r.Excluded, r.Relative = nil, nil
	return p
}

// pack places as many items on a node as fit beside what is held. The plans may bear the name of a node that is alike.
func (p *packer) pack(node engine.Allocation, held []engine.Holding) []engine.Plan {
	n := &node.Nodes[0]
	if !p.allowed[n.Name] {
		return nil
	}
	if len(held) > 0 {
		return p.place(node, held)
	}
	plans, known := p.idle[n.Name]
	if !known {
		if at := slices.IndexFunc(p.kinds, func(kind engine.Node) bool { return areAlike(&kind, n) }); at >= 0 {
			plans = p.idle[p.kinds[at].Name]
		} else {
			plans, p.kinds = p.place(node, nil), append(p.kinds, *n)
		}
		p.idle[n.Name] = plans
	}
	return plans
}

func (p *packer) place(node engine.Allocation, held []engine.Holding) (plans []engine.Plan) {
	for held = slices.Clone(held); len(plans) < process.MostMembers; {
		plan, err := engine.Place(node, p.requests, engine.Usage{Held: held})
		if err != nil || plan.Tasks != p.tasks {
			break
		}
		plan.Warnings = nil // the farm has given those of the whole job
		plans, held = append(plans, plan), engine.AddHoldings(held, plan)
	}
	return plans
}

func areAlike(a, b *engine.Node) bool {
	return a.Machine.HasLayoutOf(b.Machine) && a.CPUs.Equal(b.CPUs) && a.GPUs.Equal(b.GPUs) && a.ImpliedGPUs == b.ImpliedGPUs &&
		a.CPULimit == b.CPULimit && a.MemoryMB == b.MemoryMB && a.HetGroup == b.HetGroup && slices.Equal(a.Features, b.Features)
}

// CountSlots tells how many items fit the idle job side by side.
func CountSlots(job engine.Allocation, requests []engine.Request, tasks int) (slots int) {
	p := newPacker(job, requests, tasks)
	for index := range job.Nodes {
		slots += len(p.pack(oneNode(job, index), nil))
	}
	return slots
}

func oneNode(job engine.Allocation, index int) engine.Allocation {
	job.Nodes = job.Nodes[index : index+1 : index+1]
	return job
}
