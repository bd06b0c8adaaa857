package node

// This file holds conversations in PMI-1 and PMI-2.

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
	"glaunch/pmi/internal/pmi1"
	"glaunch/pmi/internal/pmi2"
)

// channel is a connection to the port, or the server's end of a task's PMI_FD.
type channel struct {
	conn   *loopback.Conn
	served chan struct{} // closed when the conversation is over
}

func newChannel(conn *loopback.Conn) *channel { return &channel{conn, make(chan struct{})} }

// drain returns once all that the client wrote is served. Its children may still hold the other end.
func (c *channel) drain() {
	if c != nil {
		c.conn.HangUp()
		<-c.served
	}
}

// serveSocket serves PMI_FD, whose rank is known from the start.
func (s *Server) serveSocket(c *channel, rank int) {
	defer close(c.served)
	if c.conn.Peek(1) == "" {
		return
	}
	in := bufio.NewReaderSize(c.conn, pmi1.MaxLine)
	s.ended(rank, converse(in, c.conn, s.needWorld().local, rank))
}

// serveCaller serves a connection to the port.
func (s *Server) serveCaller(c *channel, isAlone func() bool) {
	defer close(c.served)
	in := bufio.NewReaderSize(c.conn, pmi1.MaxLine)
	rank, serve, err := greet(in, c.conn)
	switch {
	case err != nil || !s.hosts(rank): // not a rank's MPI library, so the step is none the worse
	case !isAlone() && s.needWorld().claim(rank, c):
		s.ended(rank, serve(s.needWorld().local, rank))
	default:
		s.ended(rank, s.serveSingletonPMI(c.conn, serve))
	}
}

func (s *Server) hosts(rank int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ranks[rank]
}

func (s *Server) ended(rank int, err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		s.refuse(fmt.Sprintf("rank %d sent a bad PMI message: %v", rank, err))
	}
}

// conversation serves a client as one rank of a job, until its input ends.
type conversation func(local *pmi.Local, rank int) error

// greet finds out which task has called, and how to go on.
func greet(in *bufio.Reader, out io.Writer) (rank int, serve conversation, err error) {
	rank, err = pmi1.ReadGreeting(in, out)
	if !errors.Is(err, pmi1.ErrWantsVersion2) {
		return rank, func(local *pmi.Local, rank int) error {
			pmi1.AnswerGreeting(out, rank, local.Job.Size)
			return converse(in, out, local, rank)
		}, err
	}
	rank, whole, err := pmi2.ReadRank(in)
	return rank, func(local *pmi.Local, rank int) error {
		if err := pmi2.Serve(whole, out, local, rank); err != nil {
			return err
		}
		return converse(in, out, local, rank)
	}, err
}

func converse(in *bufio.Reader, out io.Writer, local *pmi.Local, rank int) (err error) {
	for err == nil {
		err = pmi1.Serve(in, out, local, rank)
		if errors.Is(err, pmi1.ErrWantsVersion2) {
			err = pmi2.Serve(in, out, local, rank)
		}
	}
	return err
}
