// Package node serves PMI-1, PMI-2 and PMIx to the tasks of one node. Until a task
// speaks, a server is only idle sockets, so a program that is not MPI pays next to nothing.
package node

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

// Config connects a Server to the share that it is part of.
type Config struct {
	Job   pmi.Job
	Node  int    // index into Job.Nodes
	Offer string // the value of --mpi; empty offers everything
	// ScratchDir is made if a task speaks PMIx, and removed by Close. It must be this server's alone.
	ScratchDir string
	// Send passes a message to the launcher's Exchange, in order with the reports of exits.
	Send func(*pmi.Message)
	// Fail ends the step. The reason does not name the node.
	Fail func(exitCode int, reason string)
	// Watch runs ready once, when fd has data or a connection. Ready does not block.
	// Exited closes a task's descriptor and Close the others, so drop their watches first.
	Watch func(fd int, ready func())
	// StartHelper runs glaunch-pmix with that whole environment, and the files as descriptors 3 and up.
	// It must not keep the files.
	StartHelper func(env []string, files []*os.File) (stop func(), err error)
}

// Server is safe for concurrent use.
type Server struct {
	config    Config
	offered   pmi.Protocol
	variables []string

	mu       sync.Mutex
	channels map[int]*channel // by rank
	listener int              // -1 if there is none, or once the gate owns it
	gate     *pmix.Gate
	local    *pmi.Local // nil until a task speaks
	closed   bool
}

// Start prepares to serve a node's tasks.
func Start(config Config) (*Server, error) {
	offered, err := offer(config.Offer)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, offered: offered, listener: -1, channels: map[int]*channel{}}
	pmixVariables, err := s.listen()
	if err != nil {
		return nil, err
	}
	s.variables = slices.Concat(pmiVariables(config.Job, offered), otherServersVariables(), pmixVariables)
	return s, nil
}

// listen lets a step start on a host without loopback, unless it asked for PMIx by name.
// Its tasks are then given port 0, where Open MPI fails loudly.
func (s *Server) listen() (variables []string, err error) {
	if s.offered&pmi.PMIx == 0 {
		return withoutPMIx(), nil
	}
	listener, port, err := pmix.Listen()
	if err == nil {
		s.listener = listener
		s.config.Watch(listener, func() { s.openGate() })
	} else if s.offered == pmi.PMIx {
		return nil, fmt.Errorf("--mpi=pmix needs a port on 127.0.0.1: %w", err)
	}
	job := s.config.Job
	variables = pmix.Variables(job.Name, job.Nodes[s.config.Node], port)
	if job.OneHost && len(job.Nodes) > 1 {
		variables = append(variables, playedNodeVariables(s.config.ScratchDir)...)
	}
	return variables, nil
}

// Attach returns a task's variables, where a bare name means unset, and the descriptor
// that must become its descriptor 3, or -1. The caller closes that one.
func (s *Server) Attach(rank int) (env []string, childFD int, err error) {
	env = append(make([]string, 0, len(s.variables)+2), s.variables...)
	if s.offered&pmi.PMIx != 0 {
		env = append(env, "PMIX_RANK="+strconv.Itoa(rank))
	}
	if s.offered&pmi.PMI == 0 {
		return env, -1, nil
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, fmt.Errorf("cannot open task %d's PMI socket: %w; raise ulimit -n, or add --mpi=none", rank, err)
	}
	c := &channel{rank: rank, fd: fds[0]}
	s.mu.Lock()
	s.channels[rank] = c
	s.mu.Unlock()
	s.config.Watch(c.fd, func() { s.wake(c) })
	return append(env, "PMI_RANK="+strconv.Itoa(rank)), fds[1], nil
}

// Exited serves what a rank sent before its end, and tells the exchange how far it had come.
// Call it before reporting the exit, and with no lock that Send or Fail needs.
func (s *Server) Exited(rank int) {
	s.mu.Lock()
	c := s.channels[rank]
	delete(s.channels, rank)
	s.mu.Unlock()
	if c != nil {
		s.retire(c)
	}
	if local := s.spoken(); local != nil {
		local.Exited(rank)
	}
}

// Receive takes a message from the exchange. It does not block.
func (s *Server) Receive(m *pmi.Message) {
	if m.Kind == pmi.Fetch {
		go s.fetch(m)
	} else if local := s.spoken(); local != nil {
		local.Answered(m)
	}
}

func (s *Server) fetch(request *pmi.Message) {
	if gate := s.openGate(); gate != nil {
		gate.Fetch(request)
	}
}

func (s *Server) spoken() *pmi.Local {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.local
}

// needLocal is called with the lock held.
func (s *Server) needLocal() *pmi.Local {
	if s.local == nil {
		s.local = pmi.NewLocal(s.config.Job, s.config.Node, s.config.Send, s.config.Fail)
	}
	return s.local
}

func (s *Server) openGate() *pmix.Gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.config; s.listener >= 0 && !s.closed {
		s.gate = pmix.Open(s.listener, pmix.Config{
			Setup: pmix.Setup{Job: c.Job, Node: c.Node, Dir: c.ScratchDir},
			Local: s.needLocal(), Send: c.Send, Fail: c.Fail, StartHelper: c.StartHelper,
		})
		s.listener = -1
	}
	return s.gate
}

// Close releases everything, once the tasks have ended.
func (s *Server) Close() {
	s.mu.Lock()
	wasClosed, channels := s.closed, s.channels
	s.closed, s.channels = true, map[int]*channel{}
	s.mu.Unlock()
	if wasClosed {
		return
	}
	for _, c := range channels {
		c.close()
	}
	if s.listener >= 0 {
		_ = unix.Close(s.listener)
	}
	if s.gate != nil {
		s.gate.Close()
	}
	if s.local != nil {
		Scrub(s.config.Job.Name)
	}
}
