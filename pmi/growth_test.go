package pmi

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// cluster is an exchange and a Local a node, joined by direct calls, that counts what nodes are sent.
type cluster struct {
	locals          []*Local
	ranksEach       int
	messages, bytes atomic.Int64
}

func newCluster(nodes, ranksEach int) *cluster {
	c := &cluster{locals: make([]*Local, nodes), ranksEach: ranksEach}
	layout := Layout{Nodes: make([]string, nodes), NodeOfRank: make([]int32, nodes*ranksEach)}
	for rank := range layout.NodeOfRank {
		layout.NodeOfRank[rank] = int32(rank / ranksEach)
	}
	job := NewJob("", layout)
	exchange := NewExchange(job, func(node int, m *Message) {
		c.messages.Add(1)
		c.bytes.Add(int64(m.bytes()))
		c.locals[node].Answered(m)
	}, nil)
	for node := range nodes {
		c.locals[node] = NewLocal(job, Node{Index: node, Ranks: ranksEach}, func(m *Message) { exchange.Receive(node, m) }, nil)
	}
	return c
}

func (c *cluster) size() int { return len(c.locals) * c.ranksEach }

// putAll has every rank put a value under its number, and pass a barrier.
func (c *cluster) putAll(value func(rank int) string) {
	var passed sync.WaitGroup
	passed.Add(c.size())
	for rank := range c.size() {
		local := c.locals[rank/c.ranksEach]
		local.Join(rank, PMI)
		_ = local.Put(fmt.Sprint(rank), value(rank))
		_ = local.Barrier(rank, passed.Done)
	}
	passed.Wait()
}

func (c *cluster) find(rank int, key string) string {
	value := make(chan string, 1)
	c.locals[rank/c.ranksEach].Find(key, func(found string, _ bool) { value <- found })
	return <-value
}

// wireUp is a start in which each rank needs the address of one on the next node.
func (c *cluster) wireUp(t testing.TB, round, valueBytes int) {
	padding := strings.Repeat("v", valueBytes)
	value := func(rank int) string { return fmt.Sprint(round, " ", rank, padding) }
	c.putAll(value)
	for rank := range c.size() {
		peer := (rank + c.ranksEach) % c.size()
		if got := c.find(rank, fmt.Sprint(peer)); got != value(peer) {
			t.Fatalf("rank %d found %.20q for rank %d", rank, got, peer)
		}
	}
}

func TestSmallJobsAreToldEverythingAtTheBarrier(t *testing.T) {
	c := newCluster(16, 8)
	if c.wireUp(t, 0, 100); c.messages.Load() != 16 {
		t.Errorf("16 nodes were sent %d messages", c.messages.Load())
	}
}

func TestLargeJobsAreSentOnlyWhatTheyRead(t *testing.T) {
	const nodes, ranksEach, valueBytes, rounds = 200, 4, 1000, 2
	c := newCluster(nodes, ranksEach)
	for round := range rounds { // the second replaces the values that the first has left on the nodes
		c.wireUp(t, round, valueBytes)
	}
	if sent := c.bytes.Load(); sent > rounds*nodes*ranksEach*(valueBytes+20) {
		t.Errorf("the nodes were sent %d bytes", sent)
	}
	if got := c.find(0, "absent"); got != "" {
		t.Errorf("found %.20q under a key that nobody put", got)
	}

	before := c.messages.Load()
	for peer := range c.size() {
		if got := c.find(0, fmt.Sprint(peer)); !strings.HasPrefix(got, fmt.Sprint("1 ", peer, "v")) {
			t.Fatalf("found %.20q for rank %d", got, peer)
		}
	}
	if asked := c.messages.Load() - before; asked > fewMisses {
		t.Errorf("reading all %d values took %d messages", c.size(), asked)
	}
}

func BenchmarkWireUp(b *testing.B) {
	for _, nodes := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(nodes, " nodes of 64 ranks"), func(b *testing.B) {
			b.ReportAllocs()
			var sent int64
			for b.Loop() {
				c := newCluster(nodes, 64)
				c.wireUp(b, 0, 64)
				sent = c.bytes.Load()
			}
			b.ReportMetric(float64(sent), "bytes-sent/op")
		})
	}
}
