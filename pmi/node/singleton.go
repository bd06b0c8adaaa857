package node

// This file serves programs that are each a job of one rank. Nobody waits for such a program,
// so whatever becomes of it is its own task's business, and the launcher hears nothing of it.

import (
	"path/filepath"
	"strconv"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
	"glaunch/pmi/internal/pmix"
)

// singleton returns a job with an exchange of its own.
func (s *Server) singleton(name string, aborted func()) *pmi.Local {
	job := pmi.NewJob(name, pmi.Layout{Nodes: []string{s.config.Node.Name}, NodeOfRank: []int32{0}})
	fail := func(_ int, reason string) {
		if s.config.Warn != nil {
			s.config.Warn(reason)
		}
		aborted()
	}
	var local *pmi.Local
	exchange := pmi.NewExchange(job, func(_ int, m *pmi.Message) { local.Answered(m) }, fail)
	local = pmi.NewLocal(job, pmi.Node{Name: s.config.Node.Name, Ranks: 1}, func(m *pmi.Message) { exchange.Receive(0, m) }, fail)
	return local
}

func (s *Server) nextSingleton() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.singletons++
	return strconv.Itoa(s.singletons)
}

// serveSingletonPMI hangs up on MPI_Abort, where MPICH waits to be ended.
func (s *Server) serveSingletonPMI(conn *loopback.Conn, serve conversation) error {
	local := s.singleton(s.config.Job.Name+"-"+s.nextSingleton(), conn.HangUp)
	local.Join(0, pmi.PMI)
	err := serve(local, 0)
	if local.Speaks(0, pmi.PMI) {
		Scrub(local.Job.Name)
	}
	return err
}

// serveSingletonPMIx gives the program a helper of its own, since all of a task's programs go by one name in PMIx.
func (s *Server) serveSingletonPMIx(conn *loopback.Conn) {
	c := &s.config
	local := s.singleton(s.config.Job.Name, func() {})
	service := pmix.NewService(pmix.Config{
		Dir: filepath.Join(c.ScratchDir, s.nextSingleton()), Environ: c.environ(),
		Local: local, Send: func(*pmi.Message) {}, StartHelper: c.StartHelper,
		Fail: func(reason string) {
			s.refuse(reason)
			conn.HangUp()
		},
	})
	defer service.Close()
	service.Pass(conn)
	conn.AwaitHangUp()
}
