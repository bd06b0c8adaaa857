// Package pmix is a node's side of PMIx. The protocol itself is left to the site's libpmix, in a
// helper process, to which the node passes the connections that it has accepted.
package pmix

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
)

// Config is what a Service needs from its node.
type Config struct {
	Dir         string   // see Setup
	Environ     []string // the step's
	Local       *pmi.Local
	Send        func(*pmi.Message)
	Fail        func(reason string)
	StartHelper func(env []string, files []*os.File) (stop func(), err error)
}

// Service is PMIx for one job on one node. It starts the helper for the first connection.
type Service struct {
	config Config

	mu     sync.Mutex
	helper *helper
	early  []*pmi.Message // Fetches that came before any rank here had called
	closed bool           // or broken: no helper will be started, and no failure reported
}

// NewService starts nothing yet.
func NewService(config Config) *Service { return &Service{config: config} }

// Pass gives the helper a copy of a client's connection. It may block.
func (s *Service) Pass(conn *loopback.Conn) {
	h := s.running()
	if h == nil {
		return
	}
	var err error
	conn.Control(func(fd int) {
		_ = unix.SetNonblock(fd, false) // as libpmix expects of accept
		err = h.pass(fd)
	})
	s.broken(err)
}

// Fetch answers another node's request for a local rank's data. It may block.
func (s *Service) Fetch(request *pmi.Message) {
	s.mu.Lock()
	h := s.helper
	if h == nil {
		s.early = append(s.early, request)
	}
	s.mu.Unlock()
	if h != nil {
		<-h.settled
		h.link.Send(Frame{Kind: Fetch, ID: request.ID, Rank: request.Rank})
	}
}

// running returns the helper once it knows the ranks, or nil if there will be none.
func (s *Service) running() *helper {
	s.mu.Lock()
	var err error
	if s.helper == nil && !s.closed {
		s.helper, err = startHelper(s.config, s.broken)
	}
	h, early := s.helper, s.early
	s.early = nil
	s.mu.Unlock()
	s.broken(err)
	if h == nil {
		return nil
	}
	<-h.settled
	for _, request := range early {
		s.Fetch(request)
	}
	return h
}

func (s *Service) broken(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	wasClosed := s.closed
	s.closed = true
	s.mu.Unlock()
	if !wasClosed {
		s.config.Fail("the program needs PMIx: " + err.Error())
	}
}

// Close stops the helper and removes its files.
func (s *Service) Close() {
	s.mu.Lock()
	h := s.helper
	s.closed, s.helper = true, nil
	s.mu.Unlock()
	if h != nil {
		h.close()
	}
	_ = os.RemoveAll(s.config.Dir)
}
