package queue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// memory is Records and Launchers, with no file and no other process.
type memory struct {
	records []Record
	failure string
	dead    map[int]bool // by token, which is also the PID in a launcher's addresses
	woken   map[int]Urgency
}

func (m *memory) search(key Key) (int, bool) {
	return slices.BinarySearchFunc(m.records, key, func(r Record, key Key) int { return r.Compare(key) })
}

func (m *memory) at(index int, table uint8) (Record, bool) {
	if index < 0 || index == len(m.records) || m.failure != "" {
		return Record{}, false
	}
	return m.records[index], m.records[index].Table == table
}

func (m *memory) Put(key Key, value []byte) {
	m.Delete(key)
	index, _ := m.search(key)
	m.records = slices.Insert(m.records, index, Record{key, value})
}

func (m *memory) Delete(key Key) {
	if index, found := m.search(key); found {
		m.records = slices.Delete(m.records, index, index+1)
	}
}

func (m *memory) First(key Key) (Record, bool) {
	index, _ := m.search(key)
	return m.at(index, key.Table)
}

func (m *memory) Before(key Key) (Record, bool) {
	index, _ := m.search(key)
	return m.at(index-1, key.Table)
}

func (m *memory) Fail()                      { m.failure = "damaged" }
func (m *memory) FailVersion()               { m.failure = "another version" }
func (m *memory) TokenHeld(token int) bool   { return !m.dead[token] }
func (m *memory) HasListener(a Address) bool { return !m.dead[a.PID] }
func (m *memory) Remove(Address)             {}

func (m *memory) Notify(a Address, urgency Urgency) error {
	m.woken[a.PID] = max(m.woken[a.PID], urgency)
	return nil
}

func (m *memory) count(table uint8) int {
	return len(slices.DeleteFunc(slices.Clone(m.records), func(r Record) bool { return r.Table != table }))
}

// fixture is a job in which each step has a launcher of its own.
type fixture struct {
	*memory
	t      failer
	job    engine.Allocation
	tokens int
}

func newFixture(t failer, job engine.Allocation) *fixture {
	return &fixture{memory: &memory{dead: map[int]bool{}, woken: map[int]Urgency{}}, t: t, job: job}
}

// load begins a transaction.
func (f *fixture) load() *Queue { return Load(f.memory, f.memory) }

func (f *fixture) update(change func(*Queue)) {
	q := f.load()
	change(q)
	q.Save()
}

// step is a launcher's view of its step.
type step struct {
	*fixture
	Submission
	Progress
	err error
}

func (f *fixture) submit(request protocol.BookingRequest) *step {
	f.tokens++
	s := &step{fixture: f, Progress: Progress{ID: NoID}}
	s.Submission = Submission{Step: request, Owner: Owner{Token: f.tokens}, Submitted: time.Now()}
	s.OpenWakeup = func(id int) (Address, error) { return Address{Name: strconv.Itoa(id), PID: s.Owner.Token}, nil }
	if request.Patience != nil {
		s.Deadline = s.Submitted.Add(*request.Patience)
	}
	return s.call((*Queue).Submit)
}

func (s *step) call(method func(*Queue, *Submission, int) (Progress, error)) *step {
	s.update(func(q *Queue) {
		progress, err := method(q, &s.Submission, s.ID)
		s.err = err
		if err == nil {
			s.Progress = progress
		}
	})
	return s
}

func (f *fixture) try(cpus int, changes ...change) *step {
	return f.submit(application(f.job, cpus, append(changes, patience(0))...))
}

func (f *fixture) run(cpus int, changes ...change) *step {
	f.t.Helper()
	s := f.try(cpus, changes...)
	must(f.t, s.err)
	return s
}

func (f *fixture) queue(cpus int, changes ...change) *step {
	f.t.Helper()
	s := f.submit(application(f.job, cpus, changes...))
	if s.err != nil || s.Plan != nil {
		f.t.Fatalf("the step does not wait: %+v, %v", s.Plan, s.err)
	}
	return s
}

func (f *fixture) end(steps ...*step) {
	for _, s := range steps {
		f.update(func(q *Queue) { q.Release(s.Owner.Token, s.ID) })
	}
}

func (f *fixture) setDown(nodes ...string) {
	f.update(func(q *Queue) {
		must(f.t, q.SetHealth(protocol.Health{Generation: q.Health.Generation + 1, Down: slices.Sorted(slices.Values(nodes))}))
	})
}

func (f *fixture) signal(id int, signal protocol.Signal) {
	f.update(func(q *Queue) {
		_, err := q.Signal(id, signal)
		must(f.t, err)
	})
}

// outcome polls, as a launcher does once it has been woken.
func (s *step) outcome() error {
	s.t.Helper()
	if s.woken[s.Owner.Token] != Now {
		s.t.Fatalf("step %d was not woken", s.ID)
	}
	delete(s.woken, s.Owner.Token)
	return s.call((*Queue).Poll).err
}

func (s *step) started() *step {
	s.t.Helper()
	err := s.outcome()
	if s.Plan == nil {
		s.t.Fatalf("step %d has not started: %v", s.ID, err)
	}
	return s
}

func (f *fixture) waiting() []int {
	return idsOf(slices.Collect(scan[Entry](f.load(), waiterTable, 0)))
}

func (f *fixture) expectWaiting(want ...*step) {
	f.t.Helper()
	if got := f.waiting(); !slices.EqualFunc(got, want, func(id int, s *step) bool { return id == s.ID }) {
		f.t.Fatalf("the queue is %v, want these %d", got, len(want))
	}
}

func (f *fixture) expectIdle() {
	f.t.Helper()
	if q := f.load(); len(f.records) > 1 || len(q.Held)+len(q.Shared)+q.Holders+q.NestedDemands > 0 {
		f.t.Fatalf("an idle job has %d records and %+v", len(f.records), q.summary)
	}
}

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

func overlapping(a *protocol.BookingRequest) { a.Requests[0].Sharing = engine.Overlapping }

func application(job engine.Allocation, cpus int, changes ...change) protocol.BookingRequest {
	step := protocol.BookingRequest{Allocation: job, Name: "app", Command: []string{"./app", "in put"}, Requests: []engine.Request{
		{Tasks: engine.Count{Value: 1}, CPUsPerTask: engine.Count{Value: cpus}, Exact: true},
	}}
	for _, change := range changes {
		change(&step)
	}
	return step
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}
