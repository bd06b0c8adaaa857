package node

import (
	"fmt"
	"os"
	"sync"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

// program is the node's side of one MPI job.
type program struct {
	local *pmi.Local
	pmix  *pmix.Service // nil for a singleton that speaks PMI-1 or PMI-2
}

// receive takes a message from the exchange. It does not block.
func (p program) receive(m *pmi.Message) {
	switch {
	case m.Kind == pmi.Fetch && p.pmix != nil:
		go p.pmix.Fetch(m)
	case m.Kind == pmi.Answer && p.local != nil:
		p.local.Answered(m)
	}
}

// world is this node's part of the MPI job that the step's tasks form together.
type world struct {
	program
	config *Config

	mu       sync.Mutex
	channels map[int]*channel // by rank: the connection of its latest program
}

func newWorld(c *Config) *world {
	local := pmi.NewLocal(c.Job, c.Node, c.Send, c.Fail)
	local.IsWrapped = func(rank int) bool { return len(children(c.PID(rank))) > 0 }
	service := c.pmixService(local, func(reason string) { c.Fail(1, reason) })
	return &world{program: program{local, service}, config: c, channels: map[int]*channel{}}
}

func (c *Config) pmixService(local *pmi.Local, fail func(reason string)) *pmix.Service {
	return pmix.NewService(pmix.Config{Dir: c.ScratchDir, Environ: c.environ(), Local: local, Send: c.Send, Fail: fail, StartHelper: c.StartHelper})
}

func (c *Config) environ() []string {
	if c.Environ == nil {
		return os.Environ()
	}
	return c.Environ
}

// claim makes a caller the rank, unless another program of the task is that already:
// a tool that a rank starts may well be linked with MPI too.
func (w *world) claim(rank int, c *channel) (claimed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.channels[rank]
	if before != nil && before.conn.HungUp() {
		before.drain()
		if w.local.Speaks(rank, pmi.PMI) {
			w.config.Fail(1, fmt.Sprintf("rank %d started an MPI program after one that ended without calling MPI_Finalize", rank))
		}
	}
	if w.local.Speaks(rank, pmi.PMI|pmi.PMIx) && (before == nil || !isSameCaller(w.config.PID(rank), before.conn, c.conn)) {
		return false
	}
	w.channels[rank] = c
	w.local.Join(rank, pmi.PMI)
	return true
}

func (w *world) exited(rank, exitCode int) {
	w.mu.Lock()
	c := w.channels[rank]
	w.mu.Unlock()
	c.drain()
	w.local.Exited(rank, exitCode)
}
