package file

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
)

func TestGivingUpLetsTheNextStepGo(t *testing.T) {
	ways := map[string]func(*fixture, *queuedStep) error{
		"context":  func(_ *fixture, q *queuedStep) error { q.cancel(); return context.Canceled },
		"patience": func(*fixture, *queuedStep) error { return engine.ErrBusy },
		"cancel": func(f *fixture, q *queuedStep) error {
			must(t, f.Signal(q.id, protocol.UserCancel(syscall.SIGTERM)))
			return protocol.ErrCancelled
		},
	}
	for name, giveUp := range ways {
		t.Run(name, func(t *testing.T) {
			f, limit := newFixture(t, cluster(1, 2, 0)), time.Hour
			if name == "patience" {
				limit = 200 * time.Millisecond
			}
			f.run(1)
			large, small := f.queue(2, patience(limit)), f.queue(1)
			if want := giveUp(f, large); !errors.Is(large.outcome(), want) {
				t.Errorf("got %v, want %v", large.err, want)
			}
			small.started()
		})
	}
}

func TestRefusalsTakeNoIDAndLeaveNoFile(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 1))
	f.run(2, gpus(1))
	_, err := f.try(1, gpus(1))
	expectError(t, err, "needs 1 CPU and 1 GPU on n1, held by step 0")
	if _, err := f.Book(t.Context(), application(f.job, 3), nil); err == nil || errors.Is(err, engine.ErrBusy) {
		t.Errorf("a step that can never fit got %v", err)
	}
	if files, _ := os.ReadDir(string(f.dir)); len(files) != 1 || f.snapshot().NextID != 1 {
		t.Errorf("the folder has %v, and the next id is %d", files, f.snapshot().NextID)
	}
}

func TestAWaiterSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, cluster(1, 2, 0))
	a, b := f.run(1), f.run(1)
	ahead := f.queue(1)
	var said []string
	_, err := f.Book(t.Context(), application(f.job, 2), func(reason string) {
		said = append(said, reason)
		f.end(a, b)
		f.end(ahead.started())
	})
	if want := "step 3 is waiting: it needs 2 CPUs on n1, held by steps 0 and 1, and is behind 1 waiting step"; err != nil || !slices.Equal(said, []string{want}) {
		t.Errorf("said %q, then %v", said, err)
	}
}

func TestAWaiterBeyondAShortPassGetsItsTurn(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	f.run(1, on("n1"))
	holder := f.run(1, on("n2"))
	for size := range int64(40) {
		f.queue(1, on("n1"), megabytes(size+1))
	}
	for range 3 { // the later rounds fall into the pause after a full pass
		last := f.queue(1, on("n2"))
		f.end(holder)
		if _, err := f.try(1, on("n2")); !errors.Is(err, engine.ErrBusy) {
			t.Fatalf("a step passed one like itself: %v", err)
		}
		holder = last.started()
	}
}

func TestARebookedStepKeepsItsIDAndListenerAndGoesFirst(t *testing.T) {
	f, heard := newFixture(t, cluster(2, 1, 0)), make(chan protocol.Signal)
	unlucky, other := f.run(1, on("n1")), f.run(1)
	must(t, f.Listen(unlucky.StepID, func(signal protocol.Signal) { heard <- signal }))
	waiter, again := f.queue(1), make(chan protocol.Booking)
	must(t, f.SetHealth(protocol.Health{Generation: 1, Down: []string{"n1"}}))
	go func() {
		booking, _ := f.Rebook(t.Context(), unlucky.StepID, application(f.job, 1), nil)
		again <- booking
	}()
	eventually(t, "it queues", func() bool { return slices.Equal(f.snapshot().waiters, []int{unlucky.StepID, waiter.id}) })
	f.end(other)
	if booking := receive(t, again); booking.StepID != unlucky.StepID || booking.Plan.Nodes[0].Node != "n2" {
		t.Fatalf("got %+v", booking)
	}
	must(t, f.Signal(unlucky.StepID, protocol.Signal{Number: syscall.SIGUSR1}))
	receive(t, heard)

	_, err := f.Rebook(t.Context(), unlucky.StepID, application(f.job, 1, on("n1")), nil)
	expectError(t, err, "node n1 is down")
	expectError(t, f.Release(unlucky.StepID, protocol.Outcome{}), "not booked")
	waiter.started()
}
