package file

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const testPatience = 20 * time.Second

type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cluster(nodes, cores, gpus int) engine.Allocation {
	machine := &topology.Machine{GPUs: make([]topology.GPU, gpus)}
	for core := range cores {
		machine.Cores = append(machine.Cores, topology.Core{CPUs: idset.Of(core)})
	}
	job := engine.Allocation{Name: "job 1"}
	for node := range nodes {
		job.Nodes = append(job.Nodes, engine.Node{
			Name: fmt.Sprint("n", node+1), Machine: machine, CPUs: idset.Range(0, cores-1), GPUs: idset.Range(0, gpus-1), MemoryMB: 1000,
		})
	}
	return job
}

// fixture is a job whose steps are goroutines.
type fixture struct {
	*Ledger
	t   *testing.T
	job engine.Allocation
}

func newFixture(t *testing.T, job engine.Allocation) *fixture {
	return openFixture(t, t.TempDir(), job, func(process.StepKey, []string) error { return nil })
}

func openFixture(t *testing.T, dir string, job engine.Allocation, cleanUp ledger.CleanUp) *fixture {
	file, err := Open(dir, cleanUp)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return &fixture{file, t, job}
}

type change func(*protocol.BookingRequest)

func gpus(count int) change {
	return func(a *protocol.BookingRequest) { a.Requests[0].GPUs.PerNode.Value = count }
}

func megabytes(count int64) change {
	return func(a *protocol.BookingRequest) { a.Requests[0].Memory.PerNodeMB = count }
}

func on(node string) change {
	return func(a *protocol.BookingRequest) { a.Requests[0].Hosts = []string{node} }
}

func marked(key, parent process.StepKey) change {
	return func(a *protocol.BookingRequest) { a.Key, a.ParentKey = key, parent }
}

func patience(limit time.Duration) change {
	return func(a *protocol.BookingRequest) { a.Patience = &limit }
}

func application(job engine.Allocation, cpus int, changes ...change) protocol.BookingRequest {
	step := protocol.BookingRequest{Allocation: job, Name: "app", Command: []string{"./app", "in put"}, Requests: []engine.Request{
		{Tasks: engine.Count{Value: 1}, CPUsPerTask: engine.Count{Value: cpus}, Exact: true},
	}}
	for _, change := range changes {
		change(&step)
	}
	return step
}

// try books a step only if it can start at once.
func (f *fixture) try(cpus int, changes ...change) (protocol.Booking, error) {
	return f.Book(f.t.Context(), application(f.job, cpus, append([]change{patience(0)}, changes...)...), nil)
}

func (f *fixture) run(cpus int, changes ...change) protocol.Booking {
	f.t.Helper()
	booking, err := f.try(cpus, changes...)
	must(f.t, err)
	return booking
}

func (f *fixture) end(bookings ...protocol.Booking) {
	f.t.Helper()
	for _, booking := range bookings {
		must(f.t, f.Release(booking.StepID, protocol.Outcome{}))
	}
}

type queuedStep struct {
	t       *testing.T
	id      int
	cancel  context.CancelFunc
	done    chan struct{}
	booking protocol.Booking
	err     error
}

// queue returns once the step is in the ledger.
func (f *fixture) queue(cpus int, changes ...change) *queuedStep {
	ctx, cancel := context.WithCancel(f.t.Context())
	q := &queuedStep{t: f.t, id: f.snapshot().NextID, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(q.done)
		q.booking, q.err = f.Book(ctx, application(f.job, cpus, changes...), nil)
	}()
	f.t.Cleanup(func() { <-q.done })
	eventually(f.t, "the step queues", func() bool { return f.snapshot().NextID > q.id })
	return q
}

func (q *queuedStep) outcome() error {
	q.t.Helper()
	receive(q.t, q.done)
	return q.err
}

func (q *queuedStep) started() protocol.Booking {
	q.t.Helper()
	must(q.t, q.outcome())
	return q.booking
}

// snapshot is a copy of the ledger, made without reaping.
type snapshot struct {
	NextID  int
	waiters []int
}

func (f *fixture) snapshot() snapshot {
	copied, err := query(f.Ledger, func(q *queue.Queue) (s snapshot) {
		for _, step := range q.Listing().Steps() {
			if step.State == ledger.Waiting {
				s.waiters = append(s.waiters, step.ID)
			}
		}
		s.NextID = q.NextID
		return s
	})
	must(f.t, err)
	return copied
}

func (f *fixture) expectWaiting(want ...*queuedStep) {
	f.t.Helper()
	if got := f.snapshot().waiters; !slices.EqualFunc(got, want, func(id int, q *queuedStep) bool { return id == q.id }) {
		f.t.Fatalf("the queue is %+v, want these %d", got, len(want))
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func receive[T any](t *testing.T, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(testPatience):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testPatience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until " + what)
		}
	}
}
