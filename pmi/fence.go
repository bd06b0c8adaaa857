package pmi

import (
	"fmt"
	"slices"
)

// maxRepeated bounds the bytes of all answers to one fence. Telling every node what every other has brought
// costs the square of their number, so past this they are told nothing, and ask for what their ranks read.
const maxRepeated = 64 << 20

// fence is a barrier between nodes: it gathers one message from each, and answers each with the sum.
type fence struct {
	missing  map[int]bool
	arrivals []delivery
}

func (e *Exchange) arrive(node int, m *Message) {
	if e.fences == nil {
		e.fences = map[string][]*fence{}
	}
	key := fmt.Sprint(m.Ranks, m.Name)
	alike := e.fences[key]
	at := slices.IndexFunc(alike, func(f *fence) bool { return f.missing[node] })
	if at < 0 {
		at, alike = len(alike), append(alike, e.openFence(m.Ranks))
	}
	f := alike[at]
	delete(f.missing, node)
	f.arrivals = append(f.arrivals, delivery{node, m})
	if len(f.missing) == 0 {
		alike = slices.Delete(alike, at, at+1)
		e.release(f)
	}
	e.fences[key] = alike
	if len(alike) == 0 {
		delete(e.fences, key)
	}
}

func (e *Exchange) openFence(ranks []int) *fence {
	f := &fence{missing: map[int]bool{}}
	if len(ranks) == 0 {
		for node, count := range e.layout.rankCounts() {
			if count > 0 {
				f.missing[node] = true
			}
		}
	}
	for _, rank := range ranks {
		if e.layout.hasRank(rank) {
			f.missing[int(e.layout.NodeOfRank[rank])] = true
		}
	}
	for node := range f.missing {
		if e.running[node] == 0 {
			e.checkReachable(f, node)
		}
	}
	return f
}

// checkReachable fails the step if the fence waits for a node whose ranks have all exited.
func (e *Exchange) checkReachable(f *fence, ended int) {
	if f.missing[ended] && e.failure == nil {
		e.failure = &failure{1, fmt.Sprintf("the ranks on %s have exited, but others wait for them at a barrier", e.layout.Nodes[ended])}
	}
}

func (e *Exchange) release(f *fence) {
	e.lastFence++
	sum := Message{Kind: Answer, OK: true, Round: e.lastFence}
	for _, arrival := range f.arrivals {
		sum.Pairs = append(sum.Pairs, arrival.message.Pairs...)
		sum.Data = append(sum.Data, arrival.message.Data...)
	}
	e.pairs.all = append(e.pairs.all, sum.Pairs...)
	// What a PMIx group brings to its named fence cannot be fetched later.
	withholds := f.arrivals[0].message.Name == "" && sum.bytes()*len(f.arrivals) > maxRepeated
	for _, arrival := range f.arrivals {
		answer := sum
		answer.ID = arrival.message.ID
		if withholds {
			answer.Pairs, answer.Data, answer.Withheld = nil, arrival.message.Data, len(e.pairs.all)
		}
		e.post(arrival.node, &answer)
	}
}

func (m *Message) bytes() int {
	size := len(m.Data)
	for _, pair := range m.Pairs {
		size += len(pair.Key) + len(pair.Value)
	}
	return size
}

// pairLog is every pair that has come to a fence, oldest first. Only a job that asks pays for an index.
type pairLog struct {
	all     []Pair
	latest  map[string]int // by key: the place in all
	indexed int
}

// find returns the latest pair of a key, if any. The empty key gives them all.
func (p *pairLog) find(key string) []Pair {
	if key == "" {
		return slices.Clip(p.all)
	}
	if p.latest == nil {
		p.latest = make(map[string]int, len(p.all))
	}
	for ; p.indexed < len(p.all); p.indexed++ {
		p.latest[p.all[p.indexed].Key] = p.indexed
	}
	if at, found := p.latest[key]; found {
		return []Pair{p.all[at]}
	}
	return nil
}
