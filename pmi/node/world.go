package node

import (
	"fmt"
	"os"
	"sync"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

// world is this node's part of the MPI job that the step's tasks form together.
type world struct {
	local *pmi.Local
	pmix  *pmix.Service
	fail  func(exitCode int, reason string)

	mu       sync.Mutex
	channels map[int]*channel // by rank: the connection of its latest program
}

func newWorld(c *Config) *world {
	local := pmi.NewLocal(c.Job, c.Node, c.Send, c.Fail)
	return &world{local: local, fail: c.Fail, channels: map[int]*channel{}, pmix: pmix.NewService(pmix.Config{
		Dir: c.ScratchDir, Environ: c.environ(),
		Local: local, Send: c.Send, Fail: func(reason string) { c.Fail(1, reason) }, StartHelper: c.StartHelper,
	})}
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
	if before := w.channels[rank]; before != nil && before.conn.HungUp() {
		before.drain()
		if w.local.Speaks(rank, pmi.PMI) {
			w.fail(1, fmt.Sprintf("rank %d started an MPI program after one that ended without calling MPI_Finalize", rank))
		}
	}
	if w.local.Speaks(rank, pmi.PMI|pmi.PMIx) {
		return false
	}
	w.channels[rank] = c
	w.local.Join(rank, pmi.PMI)
	return true
}

func (w *world) exited(rank int) {
	w.mu.Lock()
	c := w.channels[rank]
	w.mu.Unlock()
	c.drain()
	w.local.Exited(rank)
}
