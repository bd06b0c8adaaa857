package pmi

import "sync"

// Exchange joins the nodes of a job. It lives in the launcher, and is safe for concurrent use.
type Exchange struct {
	*family
	job    Job
	layout Layout
	send   func(node int, m *Message)
	fail   func(exitCode int, reason string)

	running    []int // by node: ranks that have not exited
	attendance attendance
	undecided  []delivery // Company requests
	pairs      pairLog
	singletons map[singletonID]*Exchange
	origin     *Spawn        // nil unless the job was spawned
	died       chan struct{} // a singleton's: closed if its program ends without finalizing
	failed     bool
}

// family is what a job shares with those that it has spawned, and they with theirs. Its lock guards their exchanges too.
type family struct {
	mu        sync.Mutex
	start     func(*Spawn)
	spawns    int // that have not ended
	jobs      map[string]*Exchange
	fences    map[string][]*fence // open ones, oldest first
	lastFence int
	fetches   map[uint64]fetch
	lastFetch uint64
	names     names
	calls     []func() // to be made once the lock is free
}

// endpoint is one node of one job.
type endpoint struct {
	exchange *Exchange
	node     int
}

// delivery is a request and where it came from, or an answer and where it goes.
type delivery struct {
	endpoint
	message *Message
}

// failure is why the step cannot go on.
type failure struct {
	exitCode int
	reason   string
}

// fetch is a request that waits for the node that owns the rank.
type fetch struct {
	request delivery
	owner   endpoint
}

// NewExchange returns the exchange of a job. It calls send and fail with no lock held, and fail at most once.
func NewExchange(job Job, send func(node int, m *Message), fail func(exitCode int, reason string)) *Exchange {
	return new(family).add(job, send, fail)
}

func (f *family) add(job Job, send func(node int, m *Message), fail func(exitCode int, reason string)) *Exchange {
	layout := job.Layout()
	e := &Exchange{family: f, job: job, layout: layout, send: send, fail: fail, running: layout.rankCounts()}
	if f.jobs == nil {
		f.jobs = map[string]*Exchange{}
	}
	f.jobs[job.Name] = e
	return e
}

// Receive takes a message from a node.
func (e *Exchange) Receive(node int, m *Message) {
	if m.Singleton != 0 {
		e.receiveFromSingleton(node, m)
		return
	}
	e.update(func() { e.serve(delivery{endpoint{e, node}, m}) })
}

func (e *Exchange) serve(request delivery) {
	switch m := request.message; m.Kind {
	case Joined:
		e.failWith(e.attendance.joined(e.layout, m))
		e.decideCompany()
	case Left:
		e.attendance.left(m)
	case Fence:
		e.arrive(request)
	case Fetch:
		e.forwardFetch(request)
	case Answer:
		e.returnFetch(m)
	case Publish, Unpublish, Lookup, Await:
		for _, answer := range e.names.serve(request) {
			answer.post(answer.message)
		}
	case Get:
		request.answer(Message{OK: true, Pairs: e.pairs.find(m.Name)})
	case Company:
		e.undecided = append(e.undecided, request)
		e.decideCompany()
	case Start:
		e.spawn(request)
	case Describe:
		e.describe(request)
	}
}

// Exited notes the end of a task, after every message that its node sent about it.
// The step fails if other ranks would wait for that one for ever.
func (e *Exchange) Exited(rank, exitCode int) {
	e.update(func() {
		e.failWith(e.attendance.exited(e.layout, rank, exitCode, e.spawns > 0))
		e.decideCompany()
		node := int(e.layout.NodeOfRank[rank])
		e.running[node]--
		if e.running[node] == 0 {
			e.nodeEnded(endpoint{e, node})
		}
	})
}

// update ignores what comes after the job has failed.
func (e *Exchange) update(change func()) {
	e.locked(func() {
		if !e.failed {
			change()
		}
	})
}

// locked makes a change under the lock and announces its results outside it,
// since a node in this process answers at once.
func (f *family) locked(change func()) {
	f.mu.Lock()
	change()
	calls := f.calls
	f.calls = nil
	f.mu.Unlock()
	for _, call := range calls {
		call()
	}
}

func (to endpoint) post(m *Message) {
	to.exchange.calls = append(to.exchange.calls, func() { to.exchange.send(to.node, m) })
}

func (request delivery) answer(m Message) {
	m.Kind, m.ID = Answer, request.message.ID
	request.post(&m)
}

// failWith takes nil for no failure.
func (e *Exchange) failWith(f *failure) {
	if f != nil && !e.failed {
		e.failed = true
		e.calls = append(e.calls, func() { e.fail(f.exitCode, f.reason) })
	}
}

func (e *Exchange) decideCompany() {
	joined, left := e.attendance.first != nil, e.attendance.earliest != nil
	if !joined && !left {
		return
	}
	for _, request := range e.undecided {
		request.answer(Message{OK: joined})
	}
	e.undecided = nil
	if e.origin != nil && joined && !e.failed {
		e.origin.answer(Message{OK: true, Name: e.job.Name})
	}
}

func (f *family) nodeEnded(ended endpoint) {
	for id, open := range f.fetches {
		if open.owner == ended {
			f.returnFetch(&Message{ID: id})
		}
	}
	for _, alike := range f.fences {
		for _, open := range alike {
			open.checkReachable(ended)
		}
	}
}

// relative returns the job of that name in the family, or nil. The empty name is this job's.
func (e *Exchange) relative(name string) *Exchange {
	if name == "" {
		return e
	}
	return e.jobs[name]
}

func (e *Exchange) forwardFetch(request delivery) {
	job, rank := e.relative(request.message.Name), request.message.Rank
	if job == nil || !job.layout.hasRank(rank) || job.running[job.layout.NodeOfRank[rank]] == 0 {
		request.answer(Message{})
		return
	}
	if e.fetches == nil {
		e.fetches = map[uint64]fetch{}
	}
	owner := endpoint{job, int(job.layout.NodeOfRank[rank])}
	e.lastFetch++
	e.fetches[e.lastFetch] = fetch{request, owner}
	owner.post(&Message{Kind: Fetch, ID: e.lastFetch, Rank: rank})
}

func (f *family) returnFetch(m *Message) {
	if open, ok := f.fetches[m.ID]; ok {
		delete(f.fetches, m.ID)
		open.request.answer(Message{OK: m.OK, Data: m.Data})
	}
}
