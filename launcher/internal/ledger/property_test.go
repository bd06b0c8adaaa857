package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/sys/codec"
)

// simulation drives the real ledger one move at a time, so that a seed gives one order of events.
type simulation struct {
	*fixture
	t       *rapid.T
	waiting map[int]*applicant
	running []*applicant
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
	if rapid.IntRange(0, 5).Draw(t, "overlap") == 0 {
		overlapping(&step)
	}
	m.apply(noID, step)
}

func (m *simulation) apply(id int, step BookingRequest) {
	a, err := m.newApplicant(Ticket{}, id, &step)
	must(m.t, err)
	switch err := m.transact(context.Background(), a.apply); {
	case errors.Is(err, ErrNodesDown) && len(m.snapshot().Down) > 0:
	case errors.Is(err, engine.ErrBusy) || err != nil && fits(&m.job, step.Requests, nil):
		m.t.Fatal(err)
	case a.listener != nil:
		m.waiting[a.id] = a
	case err == nil:
		m.started(a)
	}
	m.wake()
}

func (m *simulation) started(a *applicant) {
	for _, node := range a.booking.Plan.Nodes {
		if slices.Contains(m.snapshot().Down, node.Node) {
			m.t.Fatalf("step %d was placed on %s, which is down", a.id, node.Node)
		}
	}
	m.running = append(m.running, a)
}

// wake lets the waiters that were granted or refused find out.
func (m *simulation) wake() {
	waiting := idsOf(m.snapshot().waiters)
	for _, id := range slices.Sorted(maps.Keys(m.waiting)) {
		a := m.waiting[id]
		if slices.Contains(waiting, id) {
			continue
		}
		a.outlook.lookNow = true
		if err := a.wait(context.Background(), nil); err == nil {
			m.started(a)
		} else if !errors.Is(err, ErrNodesDown) && !errors.Is(err, ErrCancelled) {
			m.t.Fatal(err)
		}
		a.stopListening()
		delete(m.waiting, id)
	}
}

func (m *simulation) take(position int) *applicant {
	a := m.running[position]
	m.running = slices.Delete(m.running, position, position+1)
	return a
}

func (m *simulation) release(position int) {
	must(m.t, m.Release(m.take(position).id, Outcome{}))
	m.wake()
}

func (m *simulation) rebook(position int) {
	a := m.take(position)
	m.apply(a.id, *a.step)
}

func (m *simulation) cancel(t *rapid.T) {
	if len(m.waiting) > 0 {
		must(t, m.Signal(rapid.SampledFrom(slices.Sorted(maps.Keys(m.waiting))).Draw(t, "which"), Signal{Number: syscall.SIGTERM}))
		m.wake()
	}
}

func (m *simulation) setDown(t *rapid.T) {
	must(t, m.SetDown(rapid.SampledFrom([][]string{nil, nil, {"n1"}, {"n2"}}).Draw(t, "down")))
	m.wake()
}

func (m *simulation) onAny(act func(position int)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(m.running) > 0 {
			act(rapid.IntRange(0, len(m.running)-1).Draw(t, "which"))
		}
	}
}

func (m *simulation) check(t *rapid.T) {
	s, taken, shared := m.snapshot(), tally{}, 0
	for _, h := range s.holders {
		for _, holding := range h.Holdings {
			others := taken.on(holding.Node)
			if h.Overlap {
				shared += holding.CPUs.Len()
				continue
			}
			if holding.CPUs.Meets(others.CPUs) || holding.GPUs.Meets(others.GPUs) || holding.MemoryMB+others.MemoryMB > 1000 {
				t.Fatalf("%+v is booked on top of %+v", holding, others)
			}
			taken.add(holding)
		}
	}
	for _, layer := range s.Shared {
		cpus, _, _ := Totals(layer.Nodes)
		shared -= cpus
	}
	if diff := cmp.Diff(Free(&m.job, taken.Nodes), Free(&m.job, s.Held.Nodes)); diff != "" || shared != 0 || s.Holders != len(m.running) {
		t.Fatalf("the summary %+v does not add up: %s", s.summary, diff)
	}
	for _, node := range m.job.Nodes {
		if slices.Contains(s.Down, node.Name) {
			taken.add(allOf(&node))
		}
	}
	if len(s.waiters) > 0 && fits(&m.job, m.waiting[s.waiters[0].ID].step.Requests, taken.Nodes) {
		t.Fatalf("step %d is first and fits, but waits", s.waiters[0].ID)
	}
}

// drain ends the oldest step again and again while new ones keep coming, so it ends only if no waiter starves.
func (m *simulation) drain() {
	for len(m.waiting) > 0 {
		first, older := m.snapshot().waiters[0].ID, len(m.running)
		for ended := 0; m.waiting[first] != nil; ended++ {
			if ended == older {
				m.t.Fatalf("step %d still waits, though all that ran when it became first have ended", first)
			}
			if m.snapshot().NextID < 60 {
				m.submit(m.t)
			}
			m.release(0)
			m.check(m.t)
		}
	}
	for len(m.running) > 0 {
		m.release(0)
	}
	if s := m.snapshot(); len(s.records)+len(s.Held.Nodes)+len(s.Shared) > 0 {
		m.t.Fatalf("an idle job has %+v", s)
	}
}

func TestNothingIsBookedTwiceAndNobodyStarves(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		m := &simulation{fixture: newFixture(t, cluster(2, 5, 2)), t: r, waiting: map[int]*applicant{}}
		r.Repeat(map[string]func(*rapid.T){
			"": m.check, "submit": m.submit, "submit another": m.submit, "submit a third": m.submit,
			"release": m.onAny(m.release), "rebook": m.onAny(m.rebook), "cancel": m.cancel, "set down": m.setDown,
		})
		m.drain()
	})
}

// A record that is not what its table should hold stands for damage that the checksums missed.
func FuzzRecords(f *testing.F) {
	f.Add(demandTable, codec.Encode(nil, &demand{Claim: []engine.Holding{{}}}))
	f.Add(holderTable, codec.Encode(nil, &entry{Stage: granted, ID: 5}))
	f.Add(waiterTable, codec.Encode(nil, &entry{ID: 5}))
	f.Fuzz(func(t *testing.T, table uint8, value []byte) {
		f := newFixture(t, cluster(1, 1, 0))
		must(t, f.transact(t.Context(), func(s *state) error {
			s.records.Put(store.Key{Table: table % (allocationTable + 1)}, value)
			return s.records.Commit()
		}))
		if booking, err := f.try(1); err == nil && len(booking.Plan.Nodes) != 1 {
			t.Errorf("got %+v", booking)
		}
		_, _ = f.Steps()
	})
}
