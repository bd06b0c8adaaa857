package node

// This file gives each connection to the protocol that it speaks.

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
)

// What clients open with. Anything else, such as an editor that probes new ports, is dropped.
const (
	openingOfPMI  = "cmd="
	openingOfPMIx = "\xff\xff\xff\xff\xff\xff\xff\xff" // a header with no peer's index and no tag yet
)

func opensWith(conn *loopback.Conn, opening string) bool {
	return conn.Peek(1) == opening[:1] && conn.Peek(len(opening)) == opening
}

// opensAsSlurm reads a header of Slurm's: a length, a version that ends in 0, flags, and the type of a request to put or get keys.
func opensAsSlurm(conn *loopback.Conn) bool {
	if conn.Peek(1) != "\x00" || !strings.HasSuffix(conn.Peek(6), "\x00") {
		return false
	}
	header := conn.Peek(10)
	return strings.HasSuffix(header, "\x1c\x21") || strings.HasSuffix(header, "\x1c\x23")
}

const needsSrun = "the program uses Slurm's PMI-1 library (libpmi.so), which only the real srun serves; " +
	"set I_MPI_PMI_LIBRARY or GLAUNCH_HANDOVER=always before the step, and it is handed over"

// acceptAll serves a port. isAlone says whether each program that calls there is a job of its own.
func (s *Server) acceptAll(port *loopback.Acceptor, isAlone func() bool) {
	for {
		conn, err := port.Accept()
		if err != nil {
			s.refuse(fmt.Sprintf("cannot accept an MPI rank's connection: %v; each needs a descriptor, so raise ulimit -Hn", err))
			return
		}
		s.serve(conn, func() { s.dispatch(conn, isAlone) })
	}
}

func (s *Server) dispatch(conn *loopback.Conn, isAlone func() bool) {
	isPMIx := opensWith(conn, openingOfPMIx) && s.offered&pmi.PMIx != 0
	switch {
	case opensWith(conn, openingOfPMI) && s.offered&pmi.PMI != 0:
		s.serveCaller(newChannel(conn), isAlone)
	case isPMIx && isAlone():
		s.serveSingletonPMIx(conn)
	case isPMIx:
		s.needWorld().pmix.Pass(conn)
	case s.config.InSlurmJob && opensAsSlurm(conn):
		s.refuse(needsSrun)
	}
}

// openSocket serves a rank on a socket pair, and returns the task's end.
func (s *Server) openSocket(rank int) (int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	c := newChannel(loopback.NewConn(fds[0]))
	if s.serve(c.conn, func() { s.serveSocket(c, rank) }) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sockets[rank] = c
	}
	return fds[1], nil
}

// serve does a connection's work in the background and then closes it. Close can cut it short, and waits for it.
func (s *Server) serve(conn *loopback.Conn, work func()) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = conn.Close()
		return false
	}
	s.connections[conn] = true
	s.serving.Go(func() {
		work()
		_ = conn.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.connections, conn)
	})
	return true
}

// refuse ends the step, but not a terminal's, whose user can end the program.
func (s *Server) refuse(reason string) {
	select {
	case <-s.closing:
	default:
		if s.config.Terminal && s.config.Warn != nil {
			s.config.Warn(reason)
		} else {
			s.config.Fail(1, reason)
		}
	}
}
