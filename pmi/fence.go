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
	opener   *Exchange
	missing  map[endpoint]bool
	arrivals []delivery
}

func (e *Exchange) arrive(request delivery) {
	m := request.message
	if slices.ContainsFunc(m.Jobs, func(name string) bool { return e.relative(name) == nil }) {
		request.answer(Message{})
		return
	}
	if e.fences == nil {
		e.fences = map[string][]*fence{}
	}
	key := fmt.Sprint(m.Ranks, m.Jobs, m.Name)
	if len(m.Jobs) == 0 {
		key += e.job.Name
	}
	alike := e.fences[key]
	at := slices.IndexFunc(alike, func(f *fence) bool { return f.missing[request.endpoint] })
	if at < 0 {
		at, alike = len(alike), append(alike, e.openFence(m))
	}
	f := alike[at]
	delete(f.missing, request.endpoint)
	f.arrivals = append(f.arrivals, request)
	if len(f.missing) == 0 {
		alike = slices.Delete(alike, at, at+1)
		e.release(f)
	}
	e.fences[key] = alike
	if len(alike) == 0 {
		delete(e.fences, key)
	}
}

func (e *Exchange) openFence(m *Message) *fence {
	f := &fence{opener: e, missing: map[endpoint]bool{}}
	if len(m.Ranks) == 0 {
		f.expect(e, e.job.Size)
	}
	for i, rank := range m.Ranks {
		if i < len(m.Jobs) {
			f.expect(e.relative(m.Jobs[i]), rank)
		} else {
			f.expect(e, rank)
		}
	}
	for awaited := range f.missing {
		if awaited.exchange.running[awaited.node] == 0 {
			f.checkReachable(awaited)
		}
	}
	return f
}

// expect takes a rank that the job does not have for all of them.
func (f *fence) expect(job *Exchange, rank int) {
	if job.layout.hasRank(rank) {
		f.missing[endpoint{job, int(job.layout.NodeOfRank[rank])}] = true
		return
	}
	for node, count := range job.layout.rankCounts() {
		if count > 0 {
			f.missing[endpoint{job, node}] = true
		}
	}
}

// checkReachable fails the step if the fence waits for a node whose ranks have all exited.
func (f *fence) checkReachable(ended endpoint) {
	if f.missing[ended] {
		name := ended.exchange.layout.Nodes[ended.node]
		f.opener.failWith(&failure{1, fmt.Sprintf("the ranks on %s have exited, but others wait for them at a barrier", name)})
	}
}

func (e *Exchange) release(f *fence) {
	e.lastFence++
	sum := Message{OK: true, Round: e.lastFence}
	for _, arrival := range f.arrivals {
		sum.Pairs = append(sum.Pairs, arrival.message.Pairs...)
		sum.Data = append(sum.Data, arrival.message.Data...)
	}
	e.pairs.all = append(e.pairs.all, sum.Pairs...)
	// What a PMIx group brings to its named fence cannot be fetched later.
	withholds := f.arrivals[0].message.Name == "" && sum.bytes()*len(f.arrivals) > maxRepeated
	for _, arrival := range f.arrivals {
		answer := sum
		if withholds {
			answer.Pairs, answer.Data, answer.Withheld = nil, arrival.message.Data, len(e.pairs.all)
		}
		arrival.answer(answer)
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
