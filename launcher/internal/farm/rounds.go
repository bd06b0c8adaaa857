// Taking blocks while there is work for them, and giving them back when there is none or other steps wait.

package farm

import (
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

const (
	roundPause       = 100 * time.Millisecond
	unreachablePause = 30 * time.Second
	yieldsInARound   = 100 // on average, of idle slots that nobody waits for
	bookingsAtOnce   = 16
)

// rounds is the one goroutine that looks at the ledger for a farm that leases.
type rounds struct {
	*farm
	packer   *packer
	bookings chan struct{}
	count    int
	tried    bool // to lease, and the farm has had no block since
}

func newRounds(f *farm) *rounds {
	return &rounds{farm: f, packer: newPacker(f.leases.variant.shape), bookings: make(chan struct{}, bookingsAtOnce)}
}

func (r *rounds) run(stopping <-chan struct{}) {
	// The first rounds come fast, to take over the cores of the ordinary steps that are still running.
	next := time.NewTimer(0)
	for wait := roundPause / 32; ; {
		select {
		case <-stopping:
			return
		case <-r.leases.needIDs:
			r.fail(r.reserveStepIDs())
		case <-next.C:
			r.fail(r.round())
			wait = min(2*wait, roundPause)
			next.Reset(wait)
		}
	}
}

func (r *rounds) round() error {
	r.count++
	nodes, err := r.Leasing.Lessor.Wanted()
	if err != nil {
		return err
	}
	wanted := make(map[string]bool, len(nodes))
	for _, name := range nodes {
		wanted[name] = true
	}
	candidates, each := r.review(wanted)
	if len(candidates) == 0 {
		return nil
	}
	usage, err := r.Leasing.Ledger.Usage()
	if err != nil {
		return err
	}
	held := map[string][]engine.Holding{}
	for _, holding := range usage.Held {
		held[holding.Node] = append(held[holding.Node], holding)
	}
	for _, index := range candidates {
		home := oneNode(r.Allocation, index)
		plans := r.packer.pack(home, held[home.Nodes[0].Name])
		if len(plans) > 0 && !r.add(home, plans[:min(len(plans), each)]) {
			break
		}
	}
	return nil
}

// review recalls blocks, and returns the nodes on which the farm could use more slots, and how many on each.
func (r *rounds) review(wanted map[string]bool) (candidates []int, each int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	l := &r.leases
	surplus := r.stopped() || r.backlog.items == 0 && (r.listEnded || !l.assigned)
	surplus = surplus && r.count%(1+len(l.blocks)/yieldsInARound) == 0
	l.assigned = false
	lacking, idleOn := r.pending(), map[*node]int{}
	for b := range l.blocks {
		_, narrowed := l.mostOn[b.node.name]
		b.recalled = wanted[b.node.name] || b.node.sick || b.cancelled
		if b.link != nil && (b.recalled || (surplus || narrowed && r.roomIn(b) <= 0) && b.items < b.slots) {
			b.link.Send(&orders{Yield: true})
		}
		l.reopen(b)
		lacking -= max(b.slots-b.items, 0)
		if idleOn[b.node] += b.slots - b.items; b.link == nil || narrowed {
			idleOn[b.node] += process.MostMembers // one block at a time
		}
		r.tried = r.tried && b.link == nil
	}
	if r.stopped() {
		return nil, 0
	}
	if len(l.blocks) == 0 && r.tried && r.unbooked == 0 {
		r.dispatchAlike(lookDown) // other steps have the job, and only ordinary steps can queue behind them
	}
	r.tried = true
	r.bookStranded()
	r.dispatch()
	for index := range r.Allocation.Nodes {
		n := r.health.node(r.Allocation.Nodes[index].Name)
		if lacking > 0 && !wanted[n.name] && !n.closed() && time.Since(n.unreachable) > unreachablePause &&
			idleOn[n]+n.running < len(r.packer.pack(oneNode(r.Allocation, index), nil)) {
			candidates = append(candidates, index)
		}
	}
	if r.paused && r.tally.total == unknownTotal || len(candidates) == 0 {
		return candidates, process.MostMembers
	}
	return candidates[:min(len(candidates), lacking)], (lacking-1)/len(candidates) + 1
}

// add opens a block, and reports false once the launcher has nothing left for more.
func (r *rounds) add(home engine.Allocation, plans []engine.Plan) (more bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	l, s := &r.leases, r.leases.variant.shape
	b := &block{farm: r.farm, home: home, node: r.health.node(home.Nodes[0].Name), share: r.catalog.limits.shareOfLink()}
	affordable := len(plans)
	if r.Local {
		affordable = min(affordable, int((r.budget-r.used)/s.share), mostSteps-l.slots)
		b.share = float64(affordable) * s.share
	} else if r.used+b.share > r.budget {
		affordable = 0
	}
	if more = affordable == len(plans); !more && len(r.steps) == 0 && l.slots+affordable > 0 {
		cause := s.limit + " allows no more"
		if r.Local && l.slots+affordable >= mostSteps {
			cause = fmt.Sprintf("one process follows no more than %d", mostSteps)
		}
		r.noteNarrowing(l.slots+affordable, cause)
	}
	if affordable > 0 {
		b.plans, b.slots = plans[:affordable], affordable
		l.blocks[b], l.slots, r.used = true, l.slots+b.slots, r.used+b.share
		l.ended.Go(func() { b.run(r.bookings) })
	}
	return more
}

// reserveStepIDs takes no more than there are items for, so that the job's ids have no gap when the list is done.
func (r *rounds) reserveStepIDs() error {
	l := &r.leases
	count := locked(r.farm, func() int {
		return r.stepIDsWanted() - l.spareIDs
	})
	if count <= 0 {
		return nil
	}
	first, err := r.Leasing.Lessor.ReserveStepIDs(count)
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	l.stepIDs, l.spareIDs = append(l.stepIDs, idRange{first, first + count}), l.spareIDs+count
	r.dispatch()
	return nil
}

func (f *farm) stepIDsWanted() int { return min(f.backlog.items, max(f.leases.slots, wideFarm)) }

// packer cuts nodes into slots. It does so once for idle nodes that are alike.
type packer struct {
	requests []engine.Request
	excluded []string
	tasks    int
	idle     map[string][]engine.Plan // by node
	kinds    []engine.Node            // the first of each
}

func newPacker(s *shape) *packer {
	p := &packer{requests: slices.Clone(s.requests), excluded: s.requests[0].Excluded, tasks: s.tasks, idle: map[string][]engine.Plan{}}
	p.requests[0].Excluded = nil
	return p
}

// pack places as many items on a node as fit beside what is held. The plans may bear the name of a node that is alike.
func (p *packer) pack(home engine.Allocation, held []engine.Holding) []engine.Plan {
	n := &home.Nodes[0]
	if slices.Contains(p.excluded, n.Name) {
		return nil
	}
	if len(held) > 0 {
		return p.place(home, held)
	}
	plans, known := p.idle[n.Name]
	if !known {
		if at := slices.IndexFunc(p.kinds, func(kind engine.Node) bool { return areAlike(&kind, n) }); at >= 0 {
			plans = p.idle[p.kinds[at].Name]
		} else {
			plans, p.kinds = p.place(home, nil), append(p.kinds, *n)
		}
		p.idle[n.Name] = plans
	}
	return plans
}

func (p *packer) place(home engine.Allocation, held []engine.Holding) (plans []engine.Plan) {
	for held = slices.Clone(held); len(plans) < process.MostMembers; {
		plan, err := engine.Place(home, p.requests, engine.Usage{Held: held})
		if err != nil || plan.Tasks != p.tasks {
			break
		}
		plan.Warnings = nil // the farm has given those of the whole job
		plans, held = append(plans, plan), addHoldings(held, plan)
	}
	return plans
}

func areAlike(a, b *engine.Node) bool {
	return a.Machine.HasLayoutOf(b.Machine) && a.CPUs.Equal(b.CPUs) && a.GPUs.Equal(b.GPUs) && a.ImpliedGPUs == b.ImpliedGPUs &&
		a.CPULimit == b.CPULimit && a.MemoryMB == b.MemoryMB && a.HetGroup == b.HetGroup && slices.Equal(a.Features, b.Features)
}
