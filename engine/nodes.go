package engine

// This file chooses a step's nodes from their offers.

import (
	"cmp"
	"iter"
	"slices"
)

// chooseNodes returns the offers taken, in cluster order, and moves the start of the next step's search.
func (d *demand) chooseNodes(nextNode *int) ([]offer, error) {
	chosen := d.findNodes(*nextNode)
	if chosen == nil {
		return nil, &shortage{d}
	}
	if last := chosen[len(chosen)-1].node; !d.isNamed(last) {
		*nextNode = last + 1
		if !d.job.Defaults.BySwitch { // whose search does not end at the last node
			*nextNode %= len(d.job.Nodes)
		}
	}
	slices.SortFunc(chosen, func(a, b offer) int { return cmp.Compare(a.node, b.node) })
	return chosen, nil
}

func (d *demand) findNodes(nextNode int) []offer {
	if chosen := d.firstThatDo(nextNode); chosen != nil {
		return chosen
	}
	return d.chooseFrom(d.offersInSearchOrder(nextNode))
}

// firstThatDo spares a small step the offers of a whole large job. It returns what chooseFrom would, or else nil:
// the first idle nodes that take an average part of the tasks, or the first busy ones if none is idle.
func (d *demand) firstThatDo(nextNode int) []offer {
	if d.named > 0 || d.fewestNodes || d.Relative != nil || d.maxNodes == len(d.candidates) {
		return nil
	}
	chosen, usable := d.firstAmong(nextNode, func(node *Node, load load) bool {
		return !load.cpus.Meets(node.CPUs) && (d.Sharing == Booked || load.crowding(node) == 0)
	})
	if usable == 0 && d.Sharing == Booked {
		chosen, _ = d.firstAmong(nextNode, func(*Node, load) bool { return true })
	}
	if len(chosen) < d.maxNodes || !d.suffices(chosen) {
		return nil
	}
	return chosen
}

// firstAmong also counts the usable nodes that it saw.
func (d *demand) firstAmong(nextNode int, admits func(*Node, load) bool) (chosen []offer, usable int) {
	average := ceilDiv(d.tasksInAll(), d.maxNodes)
	for node := range d.searchOrder(nextNode) {
		load := d.loadOn(node)
		if !admits(&d.job.Nodes[node], load) {
			continue
		}
		o := d.offerOf(node, load)
		if !d.isUsable(o) {
			continue
		}
		usable++
		if o.fits >= average {
			chosen = append(chosen, o)
		}
		if len(chosen) == d.maxNodes {
			break
		}
	}
	return chosen, usable
}

// searchOrder rotates steps through the job, unless -r or -x says where to begin.
func (d *demand) searchOrder(nextNode int) iter.Seq[int] {
	order := d.candidates
	start, _ := slices.BinarySearch(order, nextNode)
	if d.job.Defaults.BySwitch && len(d.Excluded) == 0 {
		order = slices.SortedStableFunc(slices.Values(order), d.compareSwitches)
		start = slices.Index(order, nextNode-1) + 1
	}
	if d.Relative != nil || len(d.Excluded) > 0 {
		start = 0
	}
	return func(yield func(int) bool) {
		for step := range order {
			if !yield(order[(start+step)%len(order)]) {
				return
			}
		}
	}
}

func (d *demand) compareSwitches(a, b int) int { return d.job.Nodes[a].Switch - d.job.Nodes[b].Switch }

// offersInSearchOrder lists the usable offers.
func (d *demand) offersInSearchOrder(nextNode int) []offer {
	var offers []offer
	for node := range d.searchOrder(nextNode) {
		if d.named == d.maxNodes && !d.isNamed(node) {
			continue
		}
		if offer := d.offerOf(node, d.loadOn(node)); d.isUsable(offer) {
			offers = append(offers, offer)
		}
	}
	if d.Sharing != Booked && d.Relative == nil {
		slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(a.crowding, b.crowding) })
	}
	return offers
}

// chooseFrom tries idle nodes, then all in the order of the search, and at last simply the largest.
func (d *demand) chooseFrom(offers []offer) []offer {
	count := d.nodesToTake(offers)
	average := ceilDiv(d.tasksInAll(), max(count, 1))
	upToAverage := func(o offer) int { return min(o.fits, average) }
	if d.Relative == nil && slices.ContainsFunc(offers, d.isAvoided) {
		if chosen := d.best(slices.DeleteFunc(slices.Clone(offers), d.isAvoided), count, upToAverage); chosen != nil {
			return chosen
		}
	}
	for _, size := range []func(offer) int{upToAverage, offeredTasks, offeredGPUs} {
		if chosen := d.best(offers, count, size); chosen != nil {
			return chosen
		}
	}
	return nil
}

func offeredTasks(o offer) int { return o.limit }
func offeredGPUs(o offer) int  { return o.gpus }

func (d *demand) isAvoided(o offer) bool { return o.busy && !d.isNamed(o.node) }

// tasksInAll is the number of tasks that the nodes must take between them, or 0 if it follows from the nodes.
func (d *demand) tasksInAll() int {
	if d.sizing == tasksOnEach {
		return 0
	}
	return d.tasks
}

func (d *demand) nodesToTake(offers []offer) int {
	if !d.fewestNodes {
		return min(d.maxNodes, len(offers))
	}
	largest := slices.Clone(offers)
	slices.SortFunc(largest, func(a, b offer) int { return cmp.Or(cmp.Compare(b.fits, a.fits), cmp.Compare(b.gpus, a.gpus)) })
	count, tasks, gpus := 0, d.tasksInAll(), d.totalGPUs(nil)
	for ; count < len(largest) && (tasks > 0 || gpus > 0); count++ {
		tasks, gpus = tasks-largest[count].fits, gpus-largest[count].gpus
	}
	return min(max(count, d.minNodes), d.maxNodes)
}

// best takes the named nodes and the largest others, or returns nil if they do not suffice. It reorders the offers.
func (d *demand) best(offers []offer, count int, size func(offer) int) []offer {
	rank := func(o offer) int {
		if d.isNamed(o.node) {
			return unlimited
		}
		return size(o)
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(rank(b), rank(a)) })
	if chosen := offers[:min(count, len(offers))]; d.suffices(chosen) {
		return chosen
	}
	return nil
}

func (d *demand) suffices(chosen []offer) bool {
	named, tasks, gpus := 0, 0, 0
	for _, offer := range chosen {
		if d.isNamed(offer.node) {
			named++
		}
		tasks, gpus = tasks+offer.limit, gpus+offer.gpus
	}
	return len(chosen) >= d.minNodes && named == d.named && tasks >= d.tasksInAll() && gpus >= d.totalGPUs(chosen)
}
