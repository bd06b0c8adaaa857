package queue

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

func TestStepsFillTheJobAndTheNextStartsWhenOneEnds(t *testing.T) {
	f := newFixture(t, cluster(4, 10, 0))
	var running []*step
	for id := range 40 {
		running = append(running, f.run(1))
		if running[id].ID != id {
			t.Fatalf("step %d got id %d", id, running[id].ID)
		}
	}
	if free, _, _ := ledger.Totals(ledger.Free(&f.job, f.load().Held)); free != 0 {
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
	asManyAsFit := f.queue(2, marked(2, 1), func(a *protocol.BookingRequest) {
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
		return func(a *protocol.BookingRequest) {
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
	if usage := f.load().Usage(); len(usage.Held) != 1 || len(usage.Shared) != 3 {
		t.Errorf("got %+v", usage)
	}
}

func TestAlikeWaitersShareOneDemand(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	holder := f.run(1)
	var queue []*step
	for range 50 {
		queue = append(queue, f.queue(1))
	}
	if demands, allocations := f.count(demandTable), f.count(allocationTable); demands != 1 || allocations != 1 {
		t.Errorf("50 alike waiters made %d demands on %d allocations", demands, allocations)
	}
	for _, next := range queue {
		f.end(holder)
		holder = next.started()
	}
	f.end(holder)
	f.expectIdle()
}

func TestANestedStepDoesNotWaitForItsAncestors(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	f.run(1, marked(1, 0))
	f.run(1, marked(2, 1), overlapping)
	err := f.submit(application(f.job, 2, marked(3, 2))).err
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
	err := f.submit(application(f.job, 1, marked(6, 3))).err
	expectError(t, err, "steps 0, 1 and 2 hold what this step needs")
	f.end(third)
	f.end(a.started())
	f.end(b.started(), second)
}

func TestAFullPassWaitsForItsPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, cluster(2, 1, 0))
		f.run(1, on("n1"))
		holder, head := f.run(1, on("n2")), f.queue(1, on("n1"))
		for size := range int64(shortPass + 1) {
			f.queue(1, on("n1"), megabytes(size+1))
		}
		first, second := f.queue(1, on("n2")), f.queue(1, on("n2"))
		f.end(holder)
		f.end(first.started())
		if pause := time.Until(head.call((*Queue).Poll).Watch.PollAt); pause != shortestPause || !slices.Contains(f.waiting(), second.ID) {
			t.Fatalf("the head waiter polls in %v, and %v wait", pause, f.waiting())
		}
		time.Sleep(shortestPause)
		head.call((*Queue).Poll)
		second.started()
	})
}

func TestOnlyTheHeadWaitersWatchEveryHolder(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	_, _, _ = f.run(1), f.run(1), f.run(1)
	first, second, third := f.queue(1), f.queue(1), f.queue(1)
	if !second.Watch.IsHead || len(second.Watch.Holders) != 3 || third.Watch.IsHead || third.Watch.Before.ID != second.ID {
		t.Errorf("the second watches %+v, and the third %+v", second.Watch, third.Watch)
	}
	f.update(func(q *Queue) { q.Withdraw(first.Owner.Token, first.ID) })
	if f.woken[third.Owner.Token] != Soon || !third.call((*Queue).Poll).Watch.IsHead {
		t.Error("the third did not learn that it moved up")
	}
}

func TestADeadWaiterIsDroppedButADeadHolderKeepsItsResourcesUntilItsCleanUp(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	holder, dead, living := f.run(1), f.queue(1), f.queue(1)
	f.dead[holder.Owner.Token], f.dead[dead.Owner.Token] = true, true
	var orphans []Orphan
	f.update(func(q *Queue) { orphans = q.ReapAll() })
	f.expectWaiting(living)
	f.update(func(q *Queue) { q.DropOrphan(orphans[0]) })
	f.end(living.started())
	f.expectIdle()
}

func TestARemoteStepOutlivesItsOwnerByTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, cluster(1, 1, 0))
		lost := &step{fixture: f, Progress: Progress{ID: NoID}}
		lost.Submission = Submission{Step: application(f.job, 1), Owner: Owner{Token: 1, Ticket: ledger.Ticket{Client: 7}}}
		again := *lost
		again.Owner = Owner{Token: 2, Ticket: ledger.Ticket{Client: 7, Attempt: 1}}
		lost.call((*Queue).Submit)
		if diff := cmp.Diff(lost.Plan.Nodes, again.call((*Queue).Submit).Plan.Nodes); diff != "" || again.ID != lost.ID {
			t.Fatalf("the same call gave steps %d and %d: %s", lost.ID, again.ID, diff)
		}
		if err := lost.call((*Queue).Submit).err; !errors.Is(err, ErrSuperseded) {
			t.Errorf("the older link got %v", err)
		}
		f.dead[2] = true
		for _, want := range []int{0, 0, 1} {
			f.update(func(q *Queue) {
				if got := len(q.ReapHolders()); got != want {
					t.Errorf("%d orphans, want %d", got, want)
				}
			})
			time.Sleep(ledger.Grace / 2)
		}
	})
}

func TestACancelledStepIsNotRebooked(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	s := f.run(1)
	f.signal(s.ID, protocol.UserCancel(syscall.SIGTERM))
	if err := s.call((*Queue).Submit).err; !errors.Is(err, protocol.ErrCancelled) {
		t.Errorf("got %v", err)
	}
	f.expectIdle()
}

func TestAQueueOfAnotherVersionIsRefused(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	f.run(1)
	f.update(func(q *Queue) { q.EngineVersion = 1 })
	f.submit(application(f.job, 1))
	if f.failure != "another version" {
		t.Errorf("the failure is %q", f.failure)
	}
}
