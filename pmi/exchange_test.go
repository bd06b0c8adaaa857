package pmi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// recorded is an Exchange of four ranks on three nodes that keeps what it says.
type recorded struct {
	*Exchange
	sent     []delivery
	failures []string
}

func record() *recorded {
	r := &recorded{}
	r.Exchange = NewExchange(NewJob("parent", Layout{Nodes: []string{"a", "b", "c"}, NodeOfRank: []int32{0, 0, 1, 2}}), r.send, r.fail)
	return r
}

func (r *recorded) send(node int, m *Message) {
	r.sent = append(r.sent, delivery{endpoint{node: node}, m})
}

func (r *recorded) fail(code int, reason string) {
	r.failures = append(r.failures, fmt.Sprint(code, " ", reason))
}

func (r *recorded) join(rank, round int, protocol Protocol) {
	r.Receive(int(r.layout.NodeOfRank[rank]), &Message{Kind: Joined, Rank: rank, Round: round, Protocol: protocol})
}

func (r *recorded) leave(left Message, exitCode int) {
	left.Kind = Left
	r.Receive(int(r.layout.NodeOfRank[left.Rank]), &left)
	r.Exited(left.Rank, exitCode)
}

func TestWhichExitsFailTheStep(t *testing.T) {
	finalized := Message{Rank: 2, Round: 1, OK: true}
	for _, c := range []struct {
		name, want string
		play       func(r *recorded)
	}{
		{"not MPI", "", func(r *recorded) { r.Exited(0, 3); r.Exited(2, 0) }},
		{"after finalize", "", func(r *recorded) { r.join(2, 1, PMI); r.leave(finalized, 5); r.join(0, 1, PMI) }},
		{"before others join", "7 rank 2 on b ended with status 7 before", func(r *recorded) { r.Exited(3, 0); r.Exited(2, 7); r.join(0, 1, PMI) }},
		{"after others join", "1 rank 2 on b ended with status 0 before", func(r *recorded) { r.join(0, 1, PMIx); r.Exited(2, 0); r.Exited(3, 9) }},
		{"without finalize", "139 rank 2 on b ended with status 139 without", func(r *recorded) { r.join(2, 1, PMI); r.leave(Message{Rank: 2, Round: 1}, 139) }},
		{"0 without finalize", "", func(r *recorded) { r.join(2, 1, PMI); r.leave(Message{Rank: 2, Round: 1}, 0) }},
		{"between programs", "4 rank 2 on b ended with status 4 while", func(r *recorded) { r.join(2, 1, PMI); r.leave(finalized, 4); r.join(0, 2, PMI) }},
		{"mixed libraries", "1 rank 0 speaks PMIx and rank 3 speaks PMI-1", func(r *recorded) { r.join(0, 1, PMIx); r.join(3, 1, PMI) }},
		{"then a fence", "1 the ranks on b have exited", func(r *recorded) { r.leave(finalized, 0); r.Receive(0, &Message{Kind: Fence}) }},
		{"during a fence", "1 the ranks on b have exited", func(r *recorded) { r.Receive(0, &Message{Kind: Fence}); r.leave(finalized, 0) }},
		{"outside a fence", "", func(r *recorded) { r.Receive(0, &Message{Kind: Fence, Ranks: []int{0, 3}}); r.leave(finalized, 0) }},
	} {
		r := record()
		c.play(r)
		if got := strings.Join(r.failures, "\n"); len(r.failures) != min(len(c.want), 1) || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFencesOverDifferentRanksStayApart(t *testing.T) {
	type arrival struct {
		Node  int
		Ranks []int
		Data  string
	}
	arrivals := []arrival{{0, nil, "A"}, {1, nil, "B"}, {2, nil, "C"}, {0, []int{1, 2}, "x"}, {1, []int{1, 2}, "y"}}
	rapid.Check(t, func(t *rapid.T) {
		r, order := record(), rapid.Permutation(arrivals).Draw(t, "order")
		for id, a := range order {
			r.Receive(a.Node, &Message{Kind: Fence, ID: uint64(id), Ranks: a.Ranks, Data: []byte(a.Data)})
		}
		if len(r.sent) != len(order) {
			t.Fatalf("%d answers to %d requests", len(r.sent), len(order))
		}
		for _, d := range r.sent {
			asked, want := order[d.message.ID], "ABC"
			if asked.Ranks != nil {
				want = "xy"
			}
			if got := string(slices.Sorted(slices.Values(d.message.Data))); got != want || d.node != asked.Node {
				t.Fatalf("node %d got %q for %v", d.node, got, asked)
			}
		}
	})
}

func TestFetchGoesToTheOwnerAndBack(t *testing.T) {
	r := record()
	r.Receive(0, &Message{Kind: Fetch, ID: 9, Rank: 3})
	if d := r.sent[0]; d.node != 2 || d.message.Kind != Fetch || d.message.Rank != 3 {
		t.Fatalf("node %d was sent %+v", d.node, d.message)
	}
	r.Receive(2, &Message{Kind: Answer, ID: r.sent[0].message.ID, OK: true, Data: []byte("card")})
	if d := r.sent[1]; d.node != 0 || d.message.ID != 9 || string(d.message.Data) != "card" {
		t.Errorf("node %d was sent %+v", d.node, d.message)
	}
}

func TestFetchFromAnEndedNodeIsRefused(t *testing.T) {
	r := record()
	r.Receive(0, &Message{Kind: Fetch, ID: 1, Rank: 3})
	r.Exited(3, 0)
	r.Receive(0, &Message{Kind: Fetch, ID: 2, Rank: 3})
	for id := 1; id <= 2; id++ {
		if d := r.sent[id]; d.node != 0 || d.message.ID != uint64(id) || d.message.OK {
			t.Errorf("node %d was sent %+v", d.node, d.message)
		}
	}
}

func TestAwaitedNameIsAnsweredOnceItIsPublished(t *testing.T) {
	r := record()
	r.Receive(1, &Message{Kind: Await, ID: 1, Name: "s"})
	if len(r.sent) > 0 {
		t.Fatalf("answered at once with %+v", r.sent[0].message)
	}
	r.Receive(2, &Message{Kind: Publish, ID: 2, Name: "s", Port: "p", Rank: 3})
	if d := r.sent[0]; len(r.sent) != 2 || d.node != 1 || d.message.ID != 1 || d.message.Port != "p" || d.message.Rank != 3 {
		t.Errorf("of %d answers, node %d was sent %+v", len(r.sent), d.node, d.message)
	}
}

func TestNamedFencesStayApartAndHaveNumbersOfTheirOwn(t *testing.T) {
	r, ranks := record(), []int{1, 2}
	for _, arrival := range []struct {
		node int
		name string
	}{{0, "a"}, {1, "b"}, {1, "a"}, {0, "b"}} {
		r.Receive(arrival.node, &Message{Kind: Fence, Ranks: ranks, Name: arrival.name, Data: []byte(arrival.name)})
	}
	var got []string
	for _, d := range r.sent {
		got = append(got, fmt.Sprint(string(d.message.Data), d.message.Round))
	}
	if want := []string{"aa1", "aa1", "bb2", "bb2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
