package pmi

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// maxAbortText bounds how much of a rank's abort message goes into the launcher's error.
const maxAbortText = 500

// Local is one node's side of a job. It is safe for concurrent use, and calls out with no lock held.
type Local struct {
	Job  Job
	Node Node
	// IsWrapped, which may be nil, says whether a task that is now joining has left that to a child process.
	IsWrapped func(rank int) bool

	send     func(*Message)
	fail     func(exitCode int, reason string)
	mappings func() mappings

	mu          sync.Mutex
	members     map[int]*member
	latest      *Message // this node's Joined of the highest round
	store       store
	barrier     barrier
	requests    map[uint64]func(*Message)
	lastRequest uint64
}

// member is a rank that has joined.
type member struct {
	round   int
	open    Protocol // initialized and not yet finalized
	wrapped bool
	waiting bool // at the barrier
}

// NewLocal returns the state of one node. Its messages for the Exchange go to send.
func NewLocal(job Job, node Node, send func(*Message), fail func(exitCode int, reason string)) *Local {
	return &Local{
		Job: job, Node: node, send: send, fail: fail,
		members: map[int]*member{}, requests: map[uint64]func(*Message){}, store: newStore(),
		mappings: sync.OnceValue(func() mappings { return mappingsOf(job.Layout().NodeOfRank) }),
	}
}

// Join notes that a rank's MPI library has initialized.
func (l *Local) Join(rank int, protocol Protocol) {
	wrapped := l.IsWrapped != nil && l.IsWrapped(rank)
	l.mu.Lock()
	m := l.member(rank)
	begins := m.open == 0
	m.open |= protocol
	if begins {
		m.round, m.wrapped = m.round+1, wrapped
	}
	news := &Message{Kind: Joined, Rank: rank, Round: m.round, Protocol: protocol}
	isNews := begins && l.isNews(news)
	if isNews {
		l.latest = news
	}
	l.mu.Unlock()
	if isNews {
		l.send(news)
	}
}

// isNews spares the exchange all but one Joined a node and round.
func (l *Local) isNews(m *Message) bool {
	return l.latest == nil || m.Round > l.latest.Round || m.Round == l.latest.Round && m.Protocol != l.latest.Protocol
}

func (l *Local) member(rank int) *member {
	if l.members[rank] == nil {
		l.members[rank] = &member{}
	}
	return l.members[rank]
}

// Finalize notes that nobody depends on the rank any more.
func (l *Local) Finalize(rank int, protocol Protocol) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.member(rank).open &^= protocol
}

// Speaks says whether a rank has joined by that protocol and not finalized since.
func (l *Local) Speaks(rank int, protocol Protocol) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.members[rank]
	return m != nil && m.open&protocol != 0
}

// Exited tells the exchange how far a rank had come. Call it once all that the rank sent has been served.
func (l *Local) Exited(rank, exitCode int) {
	l.mu.Lock()
	m := l.members[rank]
	if m == nil {
		l.mu.Unlock()
		return
	}
	left := &Message{Kind: Left, Rank: rank, Round: m.round, OK: m.open == 0, Wrapped: m.wrapped}
	if (left.OK || exitCode == 0) && !m.waiting {
		l.barrier.gone = left
	}
	stuck := l.stuckAtBarrier()
	l.mu.Unlock()
	l.send(left)
	l.report(stuck)
}

func (l *Local) report(f *failure) {
	if f != nil {
		l.fail(f.exitCode, f.reason)
	}
}

// Abort ends the step with the code that a rank gave to MPI_Abort.
func (l *Local) Abort(rank, code int, text string) {
	reason := fmt.Sprintf("rank %d called MPI_Abort with code %d", rank, code)
	text = strings.TrimSpace(text)
	if text != "" {
		reason += ": " + strconv.Quote(text[:min(len(text), maxAbortText)])
	}
	l.fail(exitCodeOf(code), reason)
}

// exitCodeOf keeps the low byte as exit(2) does, but never turns a failure such as 256 into success.
func exitCodeOf(code int) int {
	if code != 0 && code&0xff == 0 {
		return 1
	}
	return code & 0xff
}

// Ask sends a request to the exchange. Answered runs in a goroutine of its own.
func (l *Local) Ask(request Message, answered func(*Message)) {
	l.mu.Lock()
	l.lastRequest++
	request.ID = l.lastRequest
	l.requests[request.ID] = answered
	l.mu.Unlock()
	l.send(&request)
}

// Answered takes the exchange's Answer to a request. It does not block.
func (l *Local) Answered(answer *Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if answered := l.requests[answer.ID]; answered != nil {
		delete(l.requests, answer.ID)
		go answered(answer)
	}
}
