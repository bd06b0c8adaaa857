package queue

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
)

// simulation drives the queue one move at a time, so that a seed gives one order of events.
type simulation struct {
	*fixture
	waiters map[int]*step
	running []*step
}

func drawStep(t *rapid.T, job engine.Allocation) protocol.BookingRequest {
	step := application(job, rapid.IntRange(0, 4).Draw(t, "cpus"),
		gpus(rapid.IntRange(0, 2).Draw(t, "gpus")), megabytes(rapid.SampledFrom([]int64{0, 0, 400, 700}).Draw(t, "memory")))
	request := &step.Requests[0]
	request.Tasks.Value, request.Exact = rapid.IntRange(0, 3).Draw(t, "tasks"), rapid.Bool().Draw(t, "exact")
	request.Hosts = rapid.SampledFrom([][]string{nil, nil, {"n1"}, {"n2"}}).Draw(t, "hosts")
	return step
}

func (m *simulation) arrive(t *rapid.T) {
	request := drawStep(t, m.job)
	if rapid.IntRange(0, 5).Draw(t, "overlap") == 0 {
		overlapping(&request)
	}
	m.submitted(m.submit(request))
}

func (m *simulation) submitted(s *step) {
	switch {
	case errors.Is(s.err, protocol.ErrNodesDown) && len(m.load().Health.Down) > 0:
	case errors.Is(s.err, engine.ErrBusy) || s.err != nil && fits(&m.job, s.Step.Requests, nil):
		m.t.Fatal(s.err)
	case s.err != nil:
	case s.Plan == nil:
		m.waiters[s.ID] = s
	default:
		m.started(s)
	}
	m.wake()
}

func (m *simulation) started(s *step) {
	for _, node := range s.Plan.Nodes {
		if m.load().Health.IsDown(node.Node) {
			m.t.Fatalf("step %d was placed on %s, which is down", s.ID, node.Node)
		}
	}
	m.running = append(m.running, s)
}

// wake lets the waiters that were granted or refused find out.
func (m *simulation) wake() {
	waiting := m.waiting()
	for _, id := range slices.Sorted(maps.Keys(m.waiters)) {
		s := m.waiters[id]
		if slices.Contains(waiting, id) {
			continue
		}
		delete(m.waiters, id)
		switch err := s.outcome(); {
		case err == nil:
			m.started(s)
		case errors.Is(err, protocol.ErrNodesDown) || errors.Is(err, protocol.ErrCancelled):
			m.update(func(q *Queue) { q.Withdraw(s.Owner.Token, id) })
		default:
			m.t.Fatal(err)
		}
	}
}

func (m *simulation) take(position int) *step {
	s := m.running[position]
	m.running = slices.Delete(m.running, position, position+1)
	return s
}

func (m *simulation) release(position int) {
	m.end(m.take(position))
	m.wake()
}

func (m *simulation) rebook(position int) { m.submitted(m.take(position).call((*Queue).Submit)) }

func (m *simulation) cancel(t *rapid.T) {
	if len(m.waiters) > 0 {
		m.signal(rapid.SampledFrom(m.waiting()).Draw(t, "which"), protocol.UserCancel(syscall.SIGTERM))
		m.wake()
	}
}

func (m *simulation) changeNodes(t *rapid.T) {
	m.setDown(rapid.SampledFrom([][]string{nil, nil, {"n1"}, {"n2"}}).Draw(t, "down")...)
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
	s, taken, shared := m.load(), ledger.Tally{}, 0
	for h := range s.holders() {
		for _, holding := range h.Holdings {
			others := taken.On(holding.Node)
			if h.Overlap {
				shared += holding.CPUs.Len()
				continue
			}
			if holding.CPUs.Meets(others.CPUs) || holding.GPUs.Meets(others.GPUs) || holding.MemoryMB+others.MemoryMB > 1000 {
				t.Fatalf("%+v is booked on top of %+v", holding, others)
			}
			taken.Add(holding)
		}
	}
	for _, layer := range s.Shared {
		cpus, _, _ := ledger.Totals(layer)
		shared -= cpus
	}
	if diff := cmp.Diff(ledger.Free(&m.job, taken), ledger.Free(&m.job, s.Held)); diff != "" || shared != 0 || s.Holders != len(m.running) {
		t.Fatalf("the summary %+v does not add up: %s", s.summary, diff)
	}
	for _, node := range m.job.Nodes {
		if slices.Contains(s.Health.Down, node.Name) {
			taken.Add(ledger.AllOf(&node))
		}
	}
	if waiting := m.waiting(); len(waiting) > 0 && fits(&m.job, m.waiters[waiting[0]].Step.Requests, taken) {
		t.Fatalf("step %d is first and fits, but waits", waiting[0])
	}
}

// drain ends the oldest step again and again while new ones keep coming, so it ends only if no waiter starves.
func (m *simulation) drain(t *rapid.T) {
	for len(m.waiters) > 0 {
		first, older := m.waiting()[0], len(m.running)
		for ended := 0; m.waiters[first] != nil; ended++ {
			if ended == older {
				m.t.Fatalf("step %d still waits, though all that ran when it became first have ended", first)
			}
			if m.load().NextID < 60 {
				m.arrive(t)
			}
			m.release(0)
			m.check(t)
		}
	}
	for len(m.running) > 0 {
		m.release(0)
	}
	m.expectIdle()
}

func TestNothingIsBookedTwiceAndNobodyStarves(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		m := &simulation{fixture: newFixture(r, cluster(2, 5, 2)), waiters: map[int]*step{}}
		r.Repeat(map[string]func(*rapid.T){
			"": m.check, "submit": m.arrive, "submit another": m.arrive, "submit a third": m.arrive,
			"release": m.onAny(m.release), "rebook": m.onAny(m.rebook), "cancel": m.cancel, "set down": m.changeNodes,
		})
		m.drain(r)
	})
}

// A record that is not what its table should hold stands for damage that the checksums missed.
func FuzzRecords(f *testing.F) {
	f.Add(demandTable, codec.Encode(nil, &demand{Claim: []engine.Holding{{}}}))
	f.Add(holderTable, codec.Encode(nil, &Entry{Stage: Granted, ID: 5}))
	f.Add(waiterTable, codec.Encode(nil, &Entry{ID: 5}))
	f.Fuzz(func(t *testing.T, table uint8, value []byte) {
		f := newFixture(t, cluster(1, 1, 0))
		f.Put(Key{Table: table % (allocationTable + 1)}, value)
		if s := f.try(1); f.failure == "" && s.err == nil && len(s.Plan.Nodes) != 1 {
			t.Errorf("got %+v", s.Plan)
		}
		f.load().Listing().Steps()
	})
}
