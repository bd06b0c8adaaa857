package pmi

import "sync"

// Exchange joins the nodes of a step. It lives in the launcher, and is safe for concurrent use.
type Exchange struct {
	layout Layout
	send   func(node int, m *Message)
	fail   func(exitCode int, reason string)

	mu         sync.Mutex
	running    []int // by node: ranks that have not exited
	attendance attendance
	undecided  []delivery          // Company requests
	fences     map[string][]*fence // open ones, oldest first
	lastFence  int
	pairs      pairLog
	fetches    map[uint64]fetch
	lastFetch  uint64
	names      names
	outbox     []delivery
	failure    *failure
}

type delivery struct {
	node    int
	message *Message
}

// failure is why the step cannot go on.
type failure struct {
	exitCode int
	reason   string
}

// fetch is a request that waits for the node that owns the rank.
type fetch struct {
	asker, owner int
	id           uint64
}

// NewExchange returns the exchange of a job. It calls send and fail with no lock held, and fail at most once.
func NewExchange(job Job, send func(node int, m *Message), fail func(exitCode int, reason string)) *Exchange {
	layout := job.Layout()
	return &Exchange{layout: layout, send: send, fail: fail, running: layout.rankCounts()}
}

// Receive takes a message from a node.
func (e *Exchange) Receive(node int, m *Message) {
	e.update(func() {
		switch m.Kind {
		case Joined:
			e.failure = e.attendance.joined(e.layout, m)
			e.decideCompany()
		case Left:
			e.attendance.left(m)
		case Fence:
			e.arrive(node, m)
		case Fetch:
			e.forwardFetch(node, m)
		case Answer:
			e.returnFetch(m)
		case Publish, Unpublish, Lookup, Await:
			e.outbox = append(e.outbox, e.names.serve(delivery{node, m})...)
		case Get:
			e.post(node, &Message{Kind: Answer, ID: m.ID, OK: true, Pairs: e.pairs.find(m.Name)})
		case Company:
			e.undecided = append(e.undecided, delivery{node, m})
			e.decideCompany()
		}
	})
}

// Exited notes the end of a task, after every message that its node sent about it.
// The step fails if other ranks would wait for that one for ever.
func (e *Exchange) Exited(rank, exitCode int) {
	e.update(func() {
		e.failure = e.attendance.exited(e.layout, rank, exitCode)
		e.decideCompany()
		node := int(e.layout.NodeOfRank[rank])
		e.running[node]--
		if e.running[node] == 0 {
			e.nodeEnded(node)
		}
	})
}

// update makes a change under the lock and announces its results outside it,
// since a node in this process answers at once.
func (e *Exchange) update(change func()) {
	e.mu.Lock()
	if e.failure != nil {
		e.mu.Unlock()
		return
	}
	change()
	outbox, failure := e.outbox, e.failure
	e.outbox = nil
	e.mu.Unlock()

	for _, d := range outbox {
		e.send(d.node, d.message)
	}
	if failure != nil {
		e.fail(failure.exitCode, failure.reason)
	}
}

func (e *Exchange) post(node int, m *Message) {
	e.outbox = append(e.outbox, delivery{node, m})
}

func (e *Exchange) decideCompany() {
	joined, left := e.attendance.first != nil, e.attendance.earliest != nil
	if !joined && !left {
		return
	}
	for _, request := range e.undecided {
		e.post(request.node, &Message{Kind: Answer, ID: request.message.ID, OK: joined})
	}
	e.undecided = nil
}

func (e *Exchange) nodeEnded(node int) {
	for id, f := range e.fetches {
		if f.owner == node {
			e.returnFetch(&Message{ID: id})
		}
	}
	for _, alike := range e.fences {
		for _, f := range alike {
			e.checkReachable(f, node)
		}
	}
}

func (e *Exchange) forwardFetch(asker int, m *Message) {
	if !e.layout.hasRank(m.Rank) || e.running[e.layout.NodeOfRank[m.Rank]] == 0 {
		e.post(asker, &Message{Kind: Answer, ID: m.ID})
		return
	}
	if e.fetches == nil {
		e.fetches = map[uint64]fetch{}
	}
	owner := int(e.layout.NodeOfRank[m.Rank])
	e.lastFetch++
	e.fetches[e.lastFetch] = fetch{asker: asker, owner: owner, id: m.ID}
	e.post(owner, &Message{Kind: Fetch, ID: e.lastFetch, Rank: m.Rank})
}

func (e *Exchange) returnFetch(m *Message) {
	if f, ok := e.fetches[m.ID]; ok {
		delete(e.fetches, m.ID)
		e.post(f.asker, &Message{Kind: Answer, ID: f.id, OK: m.OK, Data: m.Data})
	}
}
