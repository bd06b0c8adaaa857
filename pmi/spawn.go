package pmi

// This file is MPI_Comm_spawn, from a rank's request until the new job has started or cannot.

// Program is one part of a job to be spawned. Host, Dir and Path are MPI's keys host, wdir and path.
type Program struct {
	Command         []string
	Ranks           int
	Env             []string
	Host, Dir, Path string
}

// TakeKeys sets what the keys of an MPI_Info say. The others are hints, which may be ignored.
func (p *Program) TakeKeys(info []Pair) {
	fields := map[string]*string{"host": &p.Host, "hosts": &p.Host, "wdir": &p.Dir, "path": &p.Path}
	for _, pair := range info {
		if field := fields[pair.Key]; field != nil {
			*field = pair.Value
		}
	}
}

// Parent is what a spawned job is told of the one that asked for it.
type Parent struct {
	Name  string
	Rank  int
	Pairs []Pair // preloaded keys
}

func (p *Parent) preloaded(key string) (value string, found bool) {
	for _, pair := range p.Pairs {
		if pair.Key == key {
			return pair.Value, true
		}
	}
	return "", false
}

// Spawn is a request for a new job. The launcher runs it as a step that takes its Exchange from here, and then calls End.
type Spawn struct {
	Programs []Program
	Parent   Parent
	// Orphaned is closed if the parent is a singleton and dies. Its step goes on, so nothing else would end the new job.
	Orphaned <-chan struct{}

	request  delivery
	child    *Exchange
	answered bool
}

// OnSpawn sets what starts new jobs, before the first Receive. It must not block.
func (e *Exchange) OnSpawn(start func(*Spawn)) { e.start = start }

func (e *Exchange) spawn(request delivery) {
	m := request.message
	if e.start == nil {
		request.answer(Message{})
		return
	}
	s := &Spawn{Programs: m.Programs, Parent: Parent{e.job.Name, m.Rank, m.Pairs}, Orphaned: e.died, request: request}
	e.spawns++
	e.calls = append(e.calls, func() { e.start(s) })
}

// NewExchange is the package's NewExchange for the new job. The parent is answered once one of its ranks has joined.
func (s *Spawn) NewExchange(job Job, send func(node int, m *Message), fail func(exitCode int, reason string)) *Exchange {
	family := s.request.exchange.family
	family.locked(func() {
		s.child = family.add(job, send, fail)
		s.child.origin = s
		s.child.attendance.round = 1 // the parent waits for every rank's MPI_Init
	})
	return s.child
}

// Outcome is what the end of a spawned job means to its parent.
type Outcome int

// The outcomes.
const (
	Refused  Outcome = iota // the parent's call has returned an error
	Finished                // all ranks finalized
	Broken                  // the parent may be waiting for ranks that are gone
)

// End notes that the new job is over, or will never start.
func (s *Spawn) End() (outcome Outcome) {
	family := s.request.exchange.family
	family.locked(func() {
		family.spawns--
		switch {
		case !s.answered:
			s.answer(Message{})
			if s.child != nil {
				delete(family.jobs, s.child.job.Name)
			}
		case s.child.failed || s.child.attendance.finished < s.child.job.Size:
			outcome = Broken
		default:
			outcome = Finished
		}
	})
	return outcome
}

func (s *Spawn) answer(m Message) {
	if !s.answered {
		s.answered = true
		s.request.answer(m)
	}
}

func (e *Exchange) describe(request delivery) {
	other := e.relative(request.message.Name)
	if other == nil {
		request.answer(Message{})
		return
	}
	request.answer(Message{OK: true, Layout: &other.layout, Ranks: other.job.AppSizes})
}
