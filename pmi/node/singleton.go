package node

// This file serves programs that are each a job of one rank. No other task waits for such a program,
// so whatever becomes of it is its own task's business. It has an exchange of its own in the launcher, through which it can spawn.

import (
	"path/filepath"
	"strconv"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
)

// singletonConfig is the step's, narrowed to the next singleton. Its failure is only a warning, and a call of aborted.
func (s *Server) singletonConfig(aborted func()) (number int, c Config) {
	s.mu.Lock()
	s.lastSingleton++
	number, c = s.lastSingleton, s.config
	s.mu.Unlock()
	c.Node = pmi.Node{Name: c.Node.Name, Ranks: 1}
	c.Job = pmi.NewJob(c.Job.Name, pmi.Layout{Nodes: []string{c.Node.Name}, NodeOfRank: []int32{0}})
	c.Job.Universe = s.config.Job.Universe
	c.ScratchDir = filepath.Join(c.ScratchDir, strconv.Itoa(number))
	c.Send = func(m *pmi.Message) {
		m.Singleton = number
		s.config.Send(m)
	}
	c.Fail = func(_ int, reason string) {
		if c.Warn != nil {
			c.Warn(reason)
		}
		aborted()
	}
	return number, c
}

// runSingleton passes the launcher's messages on to a program for as long as serve runs.
func (s *Server) runSingleton(number int, p program, serve func()) {
	s.mu.Lock()
	s.singletons[number] = p
	s.mu.Unlock()
	serve()
	s.mu.Lock()
	delete(s.singletons, number)
	s.mu.Unlock()
	p.local.Exited(0, 0)
}

// serveSingletonPMI hangs up on MPI_Abort, where MPICH waits to be ended.
func (s *Server) serveSingletonPMI(conn *loopback.Conn, serve conversation) (err error) {
	number, c := s.singletonConfig(conn.HangUp)
	c.Job.Name += "-" + strconv.Itoa(number)
	local := pmi.NewLocal(c.Job, c.Node, c.Send, c.Fail)
	local.Join(0, pmi.PMI)
	s.runSingleton(number, program{local: local}, func() { err = serve(local, 0) })
	if local.Speaks(0, pmi.PMI) {
		Scrub(c.Job.Name)
	}
	return err
}

// serveSingletonPMIx gives the program a helper of its own, since all of a task's programs go by one name in PMIx.
func (s *Server) serveSingletonPMIx(conn *loopback.Conn) {
	number, c := s.singletonConfig(func() {})
	local := pmi.NewLocal(c.Job, c.Node, c.Send, c.Fail)
	service := c.pmixService(local, func(reason string) {
		s.refuse(reason)
		conn.HangUp()
	})
	defer service.Close()
	s.runSingleton(number, program{local, service}, func() {
		service.Pass(conn)
		conn.AwaitHangUp()
	})
}
