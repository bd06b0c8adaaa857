package pmi

import (
	"fmt"
	"slices"
)

// fence is a barrier between nodes: it gathers one message from each, and answers each with the sum.
type fence struct {
	ranks    []int // sorted; empty for the whole job
	missing  map[int]bool
	arrivals []delivery
}

func (e *Exchange) arrive(node int, m *Message) {
	at := slices.IndexFunc(e.fences, func(f *fence) bool { return f.missing[node] && slices.Equal(f.ranks, m.Ranks) })
	if at < 0 {
		at = len(e.fences)
		e.fences = append(e.fences, e.openFence(m.Ranks))
	}
	f := e.fences[at]
	delete(f.missing, node)
	f.arrivals = append(f.arrivals, delivery{node, m})
	if len(f.missing) == 0 {
		e.fences = slices.Delete(e.fences, at, at+1)
		e.release(f)
	}
}

func (e *Exchange) openFence(ranks []int) *fence {
	f := &fence{ranks: ranks, missing: map[int]bool{}}
	if len(ranks) == 0 {
		for _, node := range e.job.NodeOfRank {
			f.missing[int(node)] = true
		}
	}
	for _, rank := range ranks {
		if e.job.hasRank(rank) {
			f.missing[int(e.job.NodeOfRank[rank])] = true
		}
	}
	for node, running := range e.running {
		if running == 0 {
			e.checkReachable(f, node)
		}
	}
	return f
}

// checkReachable fails the step if the fence waits for a node whose ranks have all exited.
func (e *Exchange) checkReachable(f *fence, ended int) {
	if f.missing[ended] && e.failure == nil {
		e.failure = &failure{1, fmt.Sprintf("the ranks on %s have exited, but others wait for them at a barrier", e.job.Nodes[ended])}
	}
}

func (e *Exchange) release(f *fence) {
	var pairs []Pair
	var data []byte
	for _, arrival := range f.arrivals {
		pairs = append(pairs, arrival.message.Pairs...)
		data = append(data, arrival.message.Data...)
	}
	for _, arrival := range f.arrivals {
		e.post(arrival.node, &Message{Kind: Answer, ID: arrival.message.ID, OK: true, Pairs: pairs, Data: data})
	}
}
