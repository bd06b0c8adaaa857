package lease

// This file takes blocks while there is work for them, and gives them back when there is none or other steps wait.

import (
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

const (
	roundPause     = 100 * time.Millisecond
	yieldsInARound = 100 // on average, of idle slots that nobody waits for
	bookingsAtOnce = 16
)

// rounds is the one goroutine that queries the ledger for a pool.
type rounds struct {
	*Pool
	packer   *packer
	bookings chan struct{}
	count    int
	tried    bool // to lease, and the pool has had no open block since
}

func newRounds(p *Pool) *rounds {
	return &rounds{Pool: p, packer: newPacker(p.Allocation, p.Resources, p.Tasks), bookings: make(chan struct{}, bookingsAtOnce)}
}

func (r *rounds) run() {
	// The first rounds come fast, to take over the cores of the ordinary steps that are still running.
	next := time.NewTimer(0)
	for wait := roundPause / 32; ; {
		select {
		case <-r.closing:
			return
		case <-r.needIDs:
			r.OnFault(r.reserveStepIDs())
		case <-next.C:
			r.OnFault(r.round())
			wait = min(2*wait, roundPause)
			next.Reset(wait)
		}
	}
}

func (r *rounds) round() error {
	r.count++
	nodes, err := r.Ledger.Wanted()
	if err != nil {
		return err
	}
	wanted := make(map[string]bool, len(nodes))
	for _, name := range nodes {
		wanted[name] = true
	}
	candidates, lacking := r.review(wanted)
	if len(candidates) == 0 {
		return nil
	}
	usage, err := r.Ledger.Usage()
	if err != nil {
		return err
	}
	if len(usage.Avoided) > 0 && r.fitsBeside(usage) {
		candidates = slices.DeleteFunc(candidates, func(index int) bool { return slices.Contains(usage.Avoided, r.Allocation.Nodes[index].Name) })
	}
	held := map[string][]engine.Holding{}
	for _, holding := range usage.Held {
		held[holding.Node] = append(held[holding.Node], holding)
	}
	each := (lacking-1)/max(len(candidates), 1) + 1
	for at, more := 0, true; more && lacking > 0 && at < len(candidates); at++ {
		node := oneNode(r.Allocation, candidates[at])
		if plans := r.packer.pack(node, held[node.Nodes[0].Name]); len(plans) > 0 {
			plans = plans[:min(len(plans), each)]
			more, lacking = r.add(node, plans), lacking-len(plans)
		}
	}
	return nil
}

// fitsBeside tells whether an item fits a node that is neither bad nor down, of which the ledger holds more memory than it has.
func (r *rounds) fitsBeside(usage engine.Usage) bool {
	for index, node := range r.Allocation.Nodes {
		isDown := func(held engine.Holding) bool { return held.Node == node.Name && held.MemoryMB > node.MemoryMB }
		if !slices.Contains(usage.Avoided, node.Name) && !slices.ContainsFunc(usage.Held, isDown) && len(r.packer.pack(oneNode(r.Allocation, index), nil)) > 0 {
			return true
		}
	}
	return false
}

// review recalls blocks, and returns the nodes on which the farm could use more slots, and how many in all. Other steps may fill any of those nodes.
func (r *rounds) review(wanted map[string]bool) (candidates []int, lacking int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, name := range r.demand.Avoid {
		wanted[name] = true
	}
	lacking, slotsOn := r.recall(wanted)
	if r.starting.Err() != nil {
		return nil, 0
	}
	r.OnRound(len(r.blocks) == 0 && r.tried)
	r.tried = true
	for index := 0; lacking > 0 && index < len(r.Allocation.Nodes); index++ {
		name := r.Allocation.Nodes[index].Name
		if !wanted[name] && !time.Now().Before(r.loadOf(name).retryAt) && slotsOn[name] < len(r.packer.pack(oneNode(r.Allocation, index), nil)) {
			candidates = append(candidates, index)
		}
	}
	if r.demand.Endless {
		lacking = len(candidates) * process.MostMembers
	}
	return candidates, lacking
}

// recall asks for idle slots back, and counts the items that have no slot and the slots on each node.
func (r *rounds) recall(wanted map[string]bool) (lacking int, slotsOn map[string]int) {
	surplus := r.starting.Err() != nil || r.demand.Ready == 0 && (r.demand.ListEnded || !r.assigned)
	surplus = surplus && r.count%(1+len(r.blocks)/yieldsInARound) == 0
	r.assigned, lacking, slotsOn = false, r.demand.Pending, map[string]int{}
	for b := range r.blocks {
		narrowed := b.load.most > 0
		b.recalled = wanted[b.name] || b.cancelled
		if b.stream != nil && (b.recalled || (surplus || narrowed && r.roomIn(b) <= 0) && b.items < b.slots) {
			b.stream.Send(&request{Yield: true})
		}
		r.reopen(b)
		lacking -= max(b.slots-b.items, 0)
		slotsOn[b.name] += b.slots
		if b.stream == nil || narrowed {
			slotsOn[b.name] += process.MostMembers // one block at a time
		}
		r.tried = r.tried && b.stream == nil
	}
	return lacking, slotsOn
}

// add opens a block, and reports false once the launcher has nothing left for more.
func (r *rounds) add(node engine.Allocation, plans []engine.Plan) (more bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	slots, cause := r.affordable(len(plans))
	if slots < len(plans) && r.demand.Alone && r.slots+slots > 0 {
		r.OnNarrowed(r.slots+slots, cause)
	}
	if slots > 0 {
		name := node.Nodes[0].Name
		b := &block{pool: r.Pool, name: name, node: node, load: r.loadOf(name), plans: plans[:slots], freed: make([]bool, slots), key: process.NewGroupKey()}
		b.resize(slots)
		r.blocks[b], r.share = true, r.share+r.Cost.Block
		r.background.Go(func() { b.run(r.bookings) })
	}
	return slots == len(plans)
}

func (r *rounds) affordable(wanted int) (slots int, cause string) {
	left, cause := r.demand.Share-r.share-r.Cost.Block, r.Cost.Limit+" allows no more"
	if left < 0 {
		return 0, cause
	}
	if r.Cost.Slot > 0 {
		wanted = min(wanted, int(left/r.Cost.Slot))
	}
	if most := r.Cost.MostSlots; most > 0 && r.slots+wanted >= most {
		return most - r.slots, fmt.Sprintf("one process follows no more than %d", most)
	}
	return wanted, cause
}

// reserveStepIDs takes no more than there are items for, so that the job's ids have no gap when the list is done.
func (r *rounds) reserveStepIDs() error {
	r.mutex.Lock()
	count := r.stepIDsWanted() - r.spareIDs
	r.mutex.Unlock()
	if count <= 0 {
		return nil
	}
	first, err := r.Ledger.ReserveStepIDs(count)
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stepIDs, r.spareIDs = append(r.stepIDs, idRange{first, first + count}), r.spareIDs+count
	r.OnRoom()
	return nil
}
