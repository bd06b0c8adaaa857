package ledger

import (
	"errors"
	"slices"
	"syscall"
	"testing"
)

func TestNoStepGoesToANodeThatIsDown(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	holder := f.run(1, on("n1"))
	f.run(1, on("n2"))
	pinned, anywhere := f.queue(1, on("n2")), f.queue(1)
	must(t, f.SetDown([]string{"n2", "elsewhere"}))
	if expectError(t, pinned.outcome(), "node n2 is down"); !errors.Is(pinned.err, ErrNodesDown) {
		t.Errorf("%v is of another kind", pinned.err)
	}
	_, err := f.try(1, on("n2"), overlapping)
	expectError(t, err, "node n2 is down")
	f.end(holder)
	for _, booking := range []Booking{anywhere.started(), f.run(1, overlapping), f.run(1, overlapping)} {
		if node := booking.Plan.Nodes[0].Node; node != "n1" {
			t.Errorf("step %d went to %s", booking.StepID, node)
		}
	}
}

func TestANodeThatComesBackServesTheWaiters(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 1))
	must(t, f.SetDown([]string{"n1"}))
	usage, err := f.Usage()
	if must(t, err); !isEmpty(Free(&f.job, usage.Held)[0]) {
		t.Error("something is free on n1")
	}
	f.run(1)
	waiter := f.queue(1)
	must(t, f.SetDown(nil))
	waiter.started()
}

func TestARebookedStepKeepsItsIDAndListenerAndGoesFirst(t *testing.T) {
	f, heard := newFixture(t, cluster(2, 1, 0)), make(chan Signal)
	unlucky, other := f.run(1, on("n1")), f.run(1)
	must(t, f.Listen(unlucky.StepID, func(signal Signal) { heard <- signal }))
	waiter, again := f.queue(1), make(chan Booking)
	must(t, f.SetDown([]string{"n1"}))
	go func() {
		booking, _ := f.Rebook(t.Context(), unlucky.StepID, application(f.job, 1), nil)
		again <- booking
	}()
	eventually(t, "it queues", func() bool { return slices.Equal(idsOf(f.snapshot().waiters), []int{unlucky.StepID, waiter.id}) })
	f.end(other)
	if booking := receive(t, again); booking.StepID != unlucky.StepID || nodeNames(holdingsOf(&booking.Plan))[0] != "n2" {
		t.Fatalf("got %+v", booking)
	}
	must(t, f.Signal(unlucky.StepID, Signal{Number: syscall.SIGUSR1}))
	receive(t, heard)

	_, err := f.Rebook(t.Context(), unlucky.StepID, application(f.job, 1, on("n1")), nil)
	expectError(t, err, "node n1 is down")
	expectError(t, f.Release(unlucky.StepID, Outcome{}), "not booked")
	waiter.started()
}

func TestACancelledStepIsNotRebooked(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	step := f.run(1)
	must(t, f.Signal(step.StepID, Signal{Number: syscall.SIGTERM}))
	if _, err := f.Rebook(t.Context(), step.StepID, application(f.job, 1), nil); !errors.Is(err, ErrCancelled) {
		t.Errorf("got %v", err)
	}
	f.run(1)
}
