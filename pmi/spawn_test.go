package pmi

import (
	"fmt"
	"testing"
)

// spawnFrom has rank 0 spawn a job of two ranks on two nodes.
func spawnFrom(parent *recorded) (spawn *Spawn, child *recorded) {
	parent.OnSpawn(func(s *Spawn) { spawn = s })
	parent.Receive(0, &Message{Kind: Start, ID: 7})
	child = &recorded{}
	child.Exchange = spawn.NewExchange(NewJob("child", Layout{Nodes: []string{"b", "d"}, NodeOfRank: []int32{0, 1}}), child.send, child.fail)
	return spawn, child
}

func TestWhatTheEndOfASpawnedJobMeans(t *testing.T) {
	finalize := func(r *recorded, rank, status int) { r.leave(Message{Rank: rank, Round: 1, OK: true}, status) }
	for _, c := range []struct {
		name string
		want Outcome
		play func(child *recorded)
	}{
		{"never ran", Refused, func(*recorded) {}},
		{"not MPI", Refused, func(r *recorded) { r.Exited(0, 0); r.join(1, 1, PMI) }},
		{"finalized", Finished, func(r *recorded) { r.join(0, 1, PMI); finalize(r, 0, 0); finalize(r, 1, 5) }},
		{"one never joins", Broken, func(r *recorded) { r.join(0, 1, PMI); r.Exited(1, 0) }},
		{"0 without finalize", Broken, func(r *recorded) { r.join(0, 1, PMI); finalize(r, 0, 0); r.leave(Message{Rank: 1, Round: 1}, 0) }},
		{"cancelled", Broken, func(r *recorded) { r.join(0, 1, PMI) }},
	} {
		parent := record()
		spawn, child := spawnFrom(parent)
		c.play(child)
		got := spawn.End()
		if got != c.want || len(parent.sent) != 1 || parent.sent[0].message.OK != (got != Refused) || len(parent.failures) > 0 {
			t.Errorf("%s: got %d, with the answers %+v and the failures %q", c.name, got, parent.sent, parent.failures)
		}
	}
}

func TestRelativesMeetAndFetch(t *testing.T) {
	parent := record()
	_, child := spawnFrom(parent)
	fence := Message{Kind: Fence, Jobs: []string{"child", "parent"}, Ranks: []int{1 << 31, 2}, Data: []byte("x")}
	child.Receive(0, &fence)
	child.Receive(1, &fence)
	if len(child.sent) > 0 {
		t.Fatal("the fence did not wait for the parent")
	}
	parent.Receive(1, &fence)
	parent.Receive(0, &Message{Kind: Describe, Name: "child"})
	parent.Receive(2, &Message{Kind: Fetch, Name: "child", Rank: 1})
	child.Receive(1, &Message{Kind: Answer, ID: child.sent[2].message.ID, OK: true, Data: []byte("card")})
	parent.Receive(0, &Message{Kind: Fence, Jobs: []string{"stranger"}, Ranks: []int{0}})
	var got string
	for _, d := range parent.sent {
		got += fmt.Sprintf("%d %t %s %v; ", d.node, d.message.OK, d.message.Data, d.message.Layout)
	}
	if want := "1 true xxx <nil>; 0 true  &{[b d] [0 1]}; 2 true card <nil>; 0 false  <nil>; "; got != want || child.sent[2].node != 1 {
		t.Errorf("got %q, want %q", got, want)
	}
}
