package queue

import (
	"errors"
	"testing"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

func TestNoStepGoesToANodeThatIsDown(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	holder := f.run(1, on("n1"))
	f.run(1, on("n2"))
	pinned, anywhere := f.queue(1, on("n2")), f.queue(1)
	f.setDown("n2", "elsewhere")
	expectError(t, pinned.outcome(), "node n2 is down")
	if !errors.Is(pinned.err, protocol.ErrNodesDown) {
		t.Errorf("%v is of another kind", pinned.err)
	}
	expectError(t, f.try(1, on("n2"), overlapping).err, "node n2 is down")
	f.end(holder)
	for _, s := range []*step{anywhere.started(), f.run(1, overlapping), f.run(1, overlapping)} {
		if node := s.Plan.Nodes[0].Node; node != "n1" {
			t.Errorf("step %d went to %s", s.ID, node)
		}
	}
}

func TestANodeThatComesBackServesTheWaiters(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 1))
	f.setDown("n1")
	if !ledger.IsEmpty(ledger.Free(&f.job, f.load().Usage().Held)[0]) {
		t.Error("something is free on n1")
	}
	f.run(1)
	waiter := f.queue(1)
	f.setDown()
	waiter.started()
}

func TestAGrantOnANodeThatGoesDownIsNotCollected(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	holder, other, waiter := f.run(1, on("n1")), f.run(1), f.queue(1)
	f.end(holder)
	f.setDown("n1")
	if err := waiter.outcome(); !errors.Is(err, ErrSubmitAgain) {
		t.Fatalf("got %v", err)
	}
	waiter.call((*Queue).Submit)
	f.end(other)
	if node := waiter.started().Plan.Nodes[0].Node; node != "n2" {
		t.Errorf("it went to %s", node)
	}
}

func TestABookingBringsNewsOfTheNodesUnlessItsGenerationIsPast(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	f.setDown("n1")
	f.setDown("n2")
	knowing := func(health protocol.Health) func(*protocol.BookingRequest) {
		return func(step *protocol.BookingRequest) { step.Health = health }
	}
	expectError(t, f.try(1, on("n2"), knowing(protocol.Health{Generation: 1})).err, "node n2 is down")
	f.run(1, on("n2"), knowing(protocol.Health{Generation: 3}))
	expectError(t, f.try(1, on("n1"), knowing(protocol.Health{Generation: 4, Down: []string{"n1"}, Trouble: "off"})).err, "node n1 is down (off)")
}
