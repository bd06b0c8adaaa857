package pmix

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
)

// Config is what a Gate needs from its node.
type Config struct {
	Setup
	Local       *pmi.Local
	Send        func(*pmi.Message)
	Fail        func(exitCode int, reason string)
	StartHelper func(env []string, files []*os.File) (stop func(), err error)
}

// Gate admits connections to the helper, which it starts for the first one.
// libpmix believes the uid that a client claims, so the check is made here.
type Gate struct {
	config   Config
	listener *os.File

	mu     sync.Mutex
	helper *helper
	closed bool // or broken: no helper will be started, and no failure reported
}

// Open takes over a socket from Listen and serves it in the background.
func Open(listener int, config Config) *Gate {
	g := &Gate{config: config, listener: os.NewFile(uintptr(listener), "pmix listener")}
	go g.admitAll()
	return g
}

func (g *Gate) admitAll() {
	for {
		conn, err := g.accept()
		if errors.Is(err, unix.ECONNABORTED) {
			continue
		} else if err != nil {
			g.broken(fmt.Errorf("cannot accept a connection: %w", err))
			return
		}
		g.admit(conn)
		_ = unix.Close(conn)
	}
}

func (g *Gate) accept() (conn int, err error) {
	raw, rawErr := g.listener.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Read(func(fd uintptr) bool {
			conn, _, err = unix.Accept4(int(fd), unix.SOCK_CLOEXEC)
			return !errors.Is(err, unix.EAGAIN)
		})
	}
	return conn, errors.Join(err, rawErr)
}

// admit drops strangers silently: they must not be able to start the helper, or to fail the step.
func (g *Gate) admit(conn int) {
	if uid, err := peerUser(conn); err != nil || uid != os.Geteuid() {
		return
	}
	if h := g.running(); h != nil {
		g.broken(h.handOver(conn))
	}
}

// Fetch answers another node's request for a local rank's data. It may block.
func (g *Gate) Fetch(request *pmi.Message) {
	if h := g.running(); h != nil {
		h.link.Send(Frame{Kind: Fetch, ID: request.ID, Rank: request.Rank})
	}
}

// running returns the helper once it knows the ranks, or nil if there will be none.
func (g *Gate) running() *helper {
	g.mu.Lock()
	var err error
	if g.helper == nil && !g.closed {
		g.helper, err = startHelper(g.config, g.broken)
	}
	h := g.helper
	g.mu.Unlock()
	g.broken(err)
	if h != nil {
		<-h.settled
	}
	return h
}

func (g *Gate) broken(err error) {
	if err == nil {
		return
	}
	g.mu.Lock()
	wasClosed := g.closed
	g.closed = true
	g.mu.Unlock()
	if !wasClosed {
		g.config.Fail(1, "the program needs PMIx: "+err.Error())
	}
}

// Close stops the helper and removes its files.
func (g *Gate) Close() {
	g.mu.Lock()
	h := g.helper
	g.closed, g.helper = true, nil
	g.mu.Unlock()
	_ = g.listener.Close()
	if h != nil {
		h.close()
	}
	_ = os.RemoveAll(g.config.Dir)
}
