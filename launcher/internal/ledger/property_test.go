package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/codec"
)

// simulation drives the real ledger one move at a time, so that a seed gives one order of events.
type simulation struct {
	*fixture
	t       *rapid.T
	waiting map[int]*applicant
	running []int
}

func drawStep(t *rapid.T, job engine.Allocation) BookingRequest {
	step := application(job, rapid.IntRange(0, 4).Draw(t, "cpus"),
		gpus(rapid.IntRange(0, 2).Draw(t, "gpus")), megabytes(rapid.SampledFrom([]int64{0, 0, 400, 700}).Draw(t, "memory")))
	request := &step.Requests[0]
	request.Tasks.Value, request.Exact = rapid.IntRange(0, 3).Draw(t, "tasks"), rapid.Bool().Draw(t, "exact")
	request.Hosts = rapid.SampledFrom([][]string{nil, nil, {"n1"}, {"n2"}}).Draw(t, "hosts")
	return step
}

func (m *simulation) submit(t *rapid.T) {
	step := drawStep(t, m.job)
	a := &applicant{File: m.File, step: &step}
	switch err := m.transact(context.Background(), a.apply); {
	case errors.Is(err, engine.ErrBusy) || err != nil && fits(&m.job, step.Requests, nil):
		t.Fatal(err)
	case a.bell != nil:
		m.waiting[a.id] = a
	case err == nil:
		m.running = append(m.running, a.id)
	}
}

func (m *simulation) release(position int) {
	must(m.t, m.Release(m.running[position], Outcome{}))
	m.running = append(m.running[:position], m.running[position+1:]...)
	for _, h := range m.snapshot().holders {
		if a := m.waiting[h.id]; a != nil {
			must(m.t, m.transact(context.Background(), a.look))
			a.bell.Close()
			delete(m.waiting, h.id)
			m.running = append(m.running, h.id)
		}
	}
}

func (m *simulation) check(t *rapid.T) {
	s, taken := m.snapshot(), tally{}
	for _, holding := range s.usage().Held {
		others := taken.on(holding.Node)
		if holding.CPUs.Meets(others.CPUs) || holding.GPUs.Meets(others.GPUs) || holding.MemoryMB+others.MemoryMB > 1000 {
			t.Fatalf("%+v is booked on top of %+v", holding, others)
		}
		taken.add(holding)
	}
	if len(s.waiters) > 0 && fits(&m.job, m.waiting[s.waiters[0].id].step.Requests, taken.nodes) {
		t.Fatalf("step %d is first and fits, but waits", s.waiters[0].id)
	}
}

// drain ends the oldest step again and again while new ones keep coming, so it ends only if no waiter starves.
func (m *simulation) drain() {
	for len(m.waiting) > 0 {
		first, older := m.snapshot().waiters[0].id, len(m.running)
		for ended := 0; m.waiting[first] != nil; ended++ {
			if ended == older {
				m.t.Fatalf("step %d still waits, though all that ran when it became first have ended", first)
			}
			if m.snapshot().nextID < 60 {
				m.submit(m.t)
			}
			m.release(0)
			m.check(m.t)
		}
	}
}

func TestNothingIsBookedTwiceAndNobodyStarves(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		m := &simulation{fixture: newFixture(t, cluster(2, 5, 2)), t: r, waiting: map[int]*applicant{}}
		r.Repeat(map[string]func(*rapid.T){"": m.check, "submit": m.submit, "release": func(r *rapid.T) {
			if len(m.running) > 0 {
				m.release(rapid.IntRange(0, len(m.running)-1).Draw(r, "which"))
			}
		}})
		m.drain()
	})
}

func TestTheQueueActsLikeAPlainList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		var ids []int
		demands := rapid.SliceOf(rapid.SampledFrom([]int{0, 0, 0, 1})).Draw(t, "demands")
		for id, demand := range demands {
			q, ids = append(q, waiter{id: id, count: 1, demand: demand}), append(ids, id)
		}
		for _, id := range rapid.Permutation(slices.Clone(ids)).Draw(t, "order") {
			if rapid.Bool().Draw(t, "commit") {
				q.pack()
			}
			position := slices.Index(ids, id)
			if ahead, before := q.ahead(id); ahead != position || ahead > 0 && before != ids[position-1] || q.single(id).demand != demands[id] {
				t.Fatalf("step %d is behind %d others, the last being %d, in %+v", id, ahead, before, q)
			}
			q.single(id).gone = true
			if ids = slices.Delete(ids, position, position+1); !slices.Equal(ids, idsIn(q)) || q.single(id) != nil {
				t.Fatalf("got %+v, want %v", q, ids)
			}
		}
	})
}

func FuzzState(f *testing.F) {
	f.Add(codec.Encode(&state{holders: []holder{{plan: "x"}}, waiters: []waiter{{}}, demands: []demand{{}}, allocations: []string{""}}, describeState))
	f.Fuzz(func(t *testing.T, block string) {
		s, err := decodeState(block)
		if err != nil {
			return
		}
		s.usageBehindQueue(0)
		s.tidy()
		if _, err := decodeState(codec.Encode(s, describeState)); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkBookAndRelease(b *testing.B) {
	for _, others := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint("beside-", others), func(b *testing.B) {
			file, err := Open(b.TempDir(), nil)
			must(b, err)
			step := application(cluster(1+others/64, 64, 0), 1)
			for range others {
				_, err := file.Book(b.Context(), step, nil)
				must(b, err)
			}
			for b.Loop() {
				booking, err := file.Book(b.Context(), step, nil)
				must(b, errors.Join(err, file.Release(booking.StepID, Outcome{})))
			}
			must(b, file.Close())
		})
	}
}
