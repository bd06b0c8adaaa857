package ledger

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine"
	"glaunch/engine/idset"
)

func TestStepsFillTheJobAndTheNextStartsWhenOneEnds(t *testing.T) {
	f := newFixture(t, cluster(4, 10, 0))
	var running []Booking
	for id := range 40 {
		if running = append(running, f.run(1)); running[id].StepID != id {
			t.Fatalf("step %d got id %d", id, running[id].StepID)
		}
	}
	if free, _, _ := Totals(Free(&f.job, f.snapshot().Held.Nodes)); free != 0 {
		t.Fatalf("40 steps left %d of 40 CPUs free", free)
	}
	first, second := f.queue(1), f.queue(1)
	f.end(running[17])
	if diff := cmp.Diff(running[17].Plan.Nodes, first.started().Plan.Nodes); diff != "" {
		t.Error(diff)
	}
	f.expectWaiting(second)
}

func TestASmallStepDoesNotPassOneThatGathersCPUs(t *testing.T) {
	f := newFixture(t, cluster(1, 6, 0))
	_, a, b := f.run(3), f.run(1), f.run(2)
	large, small := f.queue(3), f.queue(1)
	f.end(b)
	f.expectWaiting(large, small)
	f.end(a)
	f.end(large.started())
	small.started()
}

func TestUnrelatedStepsPass(t *testing.T) {
	for name, needs := range map[string]change{"GPUs": gpus(1), "memory": megabytes(600)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, cluster(1, 2, 1))
			holder := f.run(1, needs)
			first, second := f.queue(1, needs), f.queue(1, needs)
			f.run(1)
			f.end(holder)
			first.started()
			f.expectWaiting(second)
		})
	}
	t.Run("nodes", func(t *testing.T) {
		f := newFixture(t, cluster(2, 2, 0))
		f.run(1, on("n1"))
		f.queue(2, on("n1"))
		if node := f.run(1).Plan.Nodes[0].Node; node != "n2" {
			t.Errorf("the later step took a CPU on %s", node)
		}
	})
}

func TestAStepThatNeedsAnIdleNodeClaimsAllOfIt(t *testing.T) {
	f := newFixture(t, cluster(2, 5, 0))
	f.run(5, on("n1"), marked(1, 0))
	holder := f.run(1)
	asManyAsFit := f.queue(2, marked(2, 1), func(a *BookingRequest) {
		a.Requests[0].Tasks, a.Requests[0].MinNodes = engine.Count{}, engine.Count{Value: 1}
	})
	later := f.queue(1)
	f.expectWaiting(asManyAsFit, later)
	f.end(holder)
	asManyAsFit.started()
}

func TestEachWaiterStaysWithinItsOwnAllocation(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	only := func(cpu int) change {
		return func(a *BookingRequest) {
			a.Allocation = cluster(1, 2, 0)
			a.Allocation.Nodes[0].CPUs = idset.Of(cpu)
		}
	}
	_, upper := f.run(1, only(0)), f.run(1, only(1))
	first, second := f.queue(1, only(0)), f.queue(1, only(1))
	f.end(upper)
	if cpus := second.started().Plan.Nodes[0].CPUs.String(); cpus != "1" {
		t.Errorf("got CPUs %s", cpus)
	}
	f.expectWaiting(first)
}

func TestOverlappingStepsNeitherWaitNorBlock(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	first, second := f.run(1, overlapping), f.run(1, overlapping)
	if first.Plan.Nodes[0].CPUs.Meets(second.Plan.Nodes[0].CPUs) {
		t.Error("two overlapping steps piled up")
	}
	f.run(2)
	f.queue(1)
	f.run(2, overlapping)
	if usage, err := f.Usage(); err != nil || len(usage.Held) != 1 || len(usage.Shared) != 3 {
		t.Errorf("got %+v, %v", usage, err)
	}
}

func TestGivingUpLetsTheNextStepGo(t *testing.T) {
	ways := map[string]func(*fixture, *queuedStep) error{
		"context":  func(_ *fixture, q *queuedStep) error { q.cancel(); return context.Canceled },
		"patience": func(*fixture, *queuedStep) error { return engine.ErrBusy },
		"cancel": func(f *fixture, q *queuedStep) error {
			must(t, f.Signal(q.id, Signal{Number: syscall.SIGTERM}))
			return ErrCancelled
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

func TestAlikeWaitersShareOneDemand(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	holder := f.run(1)
	var queue []*queuedStep
	for range 50 {
		queue = append(queue, f.queue(1))
	}
	if s := f.snapshot(); s.records[demandTable] != 1 || s.records[allocationTable] != 1 {
		t.Errorf("50 alike waiters made %d demands on %d allocations", s.records[demandTable], s.records[allocationTable])
	}
	for _, next := range queue {
		f.end(holder)
		holder = next.started()
	}
	f.end(holder)
	if s := f.snapshot(); len(s.records)+len(s.Held.Nodes) != 0 {
		t.Errorf("an empty queue left %+v", s)
	}
}

func TestANestedStepDoesNotWaitForItsAncestors(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	f.run(1, marked(1, 0))
	f.run(1, marked(2, 1), overlapping)
	_, err := f.Book(t.Context(), application(f.job, 2, marked(3, 2)), nil)
	expectError(t, err, "inside step 0, which holds what it needs, so it would wait for ever; add --overlap")
}

func TestANestedStepPassesThoseThatWaitForItsParent(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	parent, other := f.run(1, marked(1, 0)), f.run(1)
	whole, nested := f.queue(2), f.queue(1, marked(2, 1))
	f.end(other)
	f.end(nested.started())
	f.end(f.run(1, marked(3, 1)), parent)
	whole.started()
}

func TestNestedStepsThatWaitForEachOthersParentsAreRefused(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	f.run(1, marked(1, 0))
	second, third := f.run(1, marked(2, 0)), f.run(1, marked(3, 0))
	a, b := f.queue(1, marked(4, 1)), f.queue(1, marked(5, 2))
	_, err := f.Book(t.Context(), application(f.job, 1, marked(6, 3)), nil)
	expectError(t, err, "steps 0, 1 and 2 hold what this step needs")
	f.end(third)
	f.end(a.started())
	f.end(b.started(), second)
}

func TestAWaiterBeyondAShortWalkGetsItsTurn(t *testing.T) {
	f := newFixture(t, cluster(2, 1, 0))
	f.run(1, on("n1"))
	holder := f.run(1, on("n2"))
	for size := range int64(shortWalk + 1) {
		f.queue(1, on("n1"), megabytes(size+1))
	}
	for range 3 { // the later rounds fall into the pause after a full walk
		last := f.queue(1, on("n2"))
		f.end(holder)
		if _, err := f.try(1, on("n2")); !errors.Is(err, engine.ErrBusy) {
			t.Fatalf("a step passed one like itself: %v", err)
		}
		holder = last.started()
	}
}

func TestAQueueOfAnotherVersionIsRefused(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	f.run(1)
	f.queue(1)
	other := openFixture(t, string(f.dir), f.job, nil)
	other.engineVersion = func() uint64 { return 1 }
	_, err := other.Book(t.Context(), application(f.job, 1), nil)
	expectError(t, err, "another version")
}
