package node

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmi1"
	"glaunch/pmi/internal/pmi2"
)

// channel is the server's end of one task's PMI_FD.
type channel struct {
	rank int
	fd   int

	// Guarded by the server's lock.
	file    *os.File      // nil until the task speaks
	served  chan struct{} // closed when the conversation is over
	retired bool          // the task has exited
}

func (s *Server) wake(c *channel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin(c)
}

// begin starts the conversation, unless it has started already. It is called with the lock held.
func (s *Server) begin(c *channel) {
	if c.file != nil || c.retired || s.closed {
		return
	}
	_ = unix.SetNonblock(c.fd, true)
	c.file, c.served = os.NewFile(uintptr(c.fd), "pmi"), make(chan struct{})
	go s.converse(c, s.needLocal())
}

func (s *Server) converse(c *channel, local *pmi.Local) {
	defer close(c.served)
	in := bufio.NewReaderSize(c.file, pmi1.MaxLine)
	var err error
	for err == nil {
		if err = pmi1.Serve(in, c.file, local, c.rank); errors.Is(err, pmi1.ErrWantsVersion2) {
			err = pmi2.Serve(in, c.file, local, c.rank)
		}
	}
	if !errors.Is(err, io.EOF) {
		s.config.Fail(1, fmt.Sprintf("rank %d sent a bad PMI message: %v; if the program uses descriptor 3 for something else, add --mpi=none",
			c.rank, err))
	}
}

// retire serves all that an exited task wrote. Closing its socket now keeps the forks of later tasks cheap.
func (s *Server) retire(c *channel) {
	s.mu.Lock()
	if queued, _ := unix.IoctlGetInt(c.fd, unix.SIOCINQ); queued != 0 {
		s.begin(c)
	}
	c.retired = true
	s.mu.Unlock()
	if c.file != nil {
		// The task's children may still hold the other end. After this, reads give what is queued and then the end.
		_ = unix.Shutdown(c.fd, unix.SHUT_RDWR)
		<-c.served
	}
	c.close()
}

func (c *channel) close() {
	if c.file != nil {
		_ = c.file.Close()
	} else {
		_ = unix.Close(c.fd)
	}
}
