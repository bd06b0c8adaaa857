// Package node serves PMI-1, PMI-2 and PMIx to the tasks of one node. Until a task
// speaks, a server is one idle port, so a program that is not MPI pays next to nothing.
package node

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
)

// Config connects a Server to the node's tasks and to the launcher.
type Config struct {
	Job   pmi.Job
	Node  pmi.Node
	Offer string // the value of --mpi; empty offers everything
	// AsSrun makes the offer as srun does and adds nothing to it: PMI-1 and PMI-2 are on PMI_FD, in place of the port.
	AsSrun bool
	// Terminal says that rank 0 has one, and so may be a shell in which a user runs one thing after another.
	Terminal bool
	// InSlurmJob says that tasks may use Slurm's own PMI-1 library.
	InSlurmJob bool
	// OneHost says that one machine plays all the nodes, as in a rehearsal.
	OneHost bool
	// Environ is the tasks' environment, in which libpmix is looked for. The default is this process's.
	Environ []string
	// ScratchDir is made if a task speaks PMIx, and removed by Close. It must be this server's alone.
	ScratchDir string
	// Send passes a message to the launcher's Exchange, in order with the reports of exits.
	Send func(*pmi.Message)
	// Fail ends the step. The reason does not name the node.
	Fail func(exitCode int, reason string)
	// Warn, which may be nil, tells of a program's failure that the step outlives.
	Warn func(reason string)
	// PID returns a task's process id, or 0 if it does not run.
	PID func(rank int) int
	// StartHelper runs glaunch-pmix with that whole environment, and the files as descriptors 3 and up.
	// It must not keep the files.
	StartHelper func(env []string, files []*os.File) (stop func(), err error)
}

// Server is safe for concurrent use.
type Server struct {
	config    Config
	offered   pmi.Protocol
	variables []string
	port      *loopback.Acceptor
	serving   sync.WaitGroup
	closing   chan struct{}

	mu            sync.Mutex
	terminalPort  *loopback.Acceptor // rank 0's own, so that its callers are known before they speak
	ranks         map[int]bool
	connections   map[*loopback.Conn]bool
	sockets       map[int]*channel // by rank: the other ends of PMI_FD
	world         *world           // nil until a task speaks
	singletons    map[int]program  // those that run, by number
	lastSingleton int
	closed        bool
}

// Start prepares to serve a node's tasks.
func Start(config Config) (*Server, error) {
	offered, err := offer(config.Offer)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, offered: offered, closing: make(chan struct{}),
		ranks: map[int]bool{}, connections: map[*loopback.Conn]bool{}, sockets: map[int]*channel{}, singletons: map[int]program{},
	}
	// A host without loopback can still serve a descriptor. Open MPI is given port 0 there, and fails loudly.
	if err := s.listen(); err != nil && offered == pmi.PMIx {
		s.Close()
		return nil, fmt.Errorf("--mpi=pmix needs a port on 127.0.0.1: %w", err)
	}
	s.variables = s.variablesFor(s.port)
	return s, nil
}

func (s *Server) listen() (err error) {
	if s.offered != 0 || s.config.InSlurmJob {
		s.port, err = s.open(func() bool { return s.config.Job.Size == 1 && s.config.Job.Parent == nil })
	}
	return err
}

func (s *Server) open(isAlone func() bool) (*loopback.Acceptor, error) {
	port, err := loopback.Listen()
	if err == nil {
		s.serving.Go(func() { s.acceptAll(port, isAlone) })
	}
	return port, err
}

// admit notes that a rank is this node's, and returns the variables that lead it to its port.
func (s *Server) admit(rank int) (shared []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranks[rank] = true
	if rank != 0 || !s.config.Terminal || s.config.Job.Size == 1 || s.port == nil || s.closed {
		return s.variables, nil
	}
	s.terminalPort, err = s.open(sync.OnceValue(s.terminalIsAlone))
	return s.variablesFor(s.terminalPort), err
}

// terminalIsAlone tells a shell from an MPI program by the other tasks, which run the same command
// without input: a shell then exits at once, and a program joins.
func (s *Server) terminalIsAlone() bool {
	hasCompany := make(chan bool, 1)
	s.needWorld().local.Ask(pmi.Message{Kind: pmi.Company}, func(answer *pmi.Message) { hasCompany <- answer.OK })
	select {
	case has := <-hasCompany:
		return !has
	case <-s.closing:
		return true
	}
}

func (s *Server) usesDescriptor() bool {
	return s.offered&pmi.PMI != 0 && (s.port == nil || s.config.AsSrun && !s.config.Terminal)
}

// Descriptor is the number that a task must find the descriptor from Attach under. PMI_FD outlives its socket
// where a wrapper closes that, so its number is one that no program's own file comes to have.
func (s *Server) Descriptor() int {
	const belowSelectsLimit = 1013
	limit := unix.Rlimit{Cur: belowSelectsLimit + 1}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(belowSelectsLimit, limit.Cur-1))
}

// Attach returns a task's variables, where a bare name means unset, and a descriptor for it,
// or -1. The caller closes that one.
func (s *Server) Attach(rank int) (env []string, childFD int, err error) {
	shared, err := s.admit(rank)
	env, childFD = s.taskVariables(shared, rank), -1
	if err == nil && s.usesDescriptor() {
		childFD, err = s.openSocket(rank)
		env = append(env, "PMI_FD="+strconv.Itoa(s.Descriptor()))
	}
	if err != nil {
		return nil, -1, fmt.Errorf("cannot open task %d's descriptor for PMI: %w; raise ulimit -n, or add --mpi=none", rank, err)
	}
	return env, childFD, nil
}

// Exited serves what a rank sent before its end, and tells the exchange how far it had come.
// Call it before reporting the exit, and with no lock that Send or Fail needs.
func (s *Server) Exited(rank, exitCode int) {
	s.mu.Lock()
	socket := s.sockets[rank]
	delete(s.sockets, rank)
	s.mu.Unlock()
	socket.drain()
	if w := s.worldIfAny(); w != nil {
		w.exited(rank, exitCode)
	}
}

// Receive takes a message from the exchange. It does not block.
func (s *Server) Receive(m *pmi.Message) {
	if m.Singleton == 0 {
		s.needWorld().receive(m)
		return
	}
	s.mu.Lock()
	singleton := s.singletons[m.Singleton]
	s.mu.Unlock()
	singleton.receive(m)
}

func (s *Server) worldIfAny() *world {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.world
}

func (s *Server) needWorld() *world {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.world == nil {
		s.world = newWorld(&s.config)
		if s.closed {
			s.world.pmix.Close()
		}
	}
	return s.world
}

// Close releases everything, once the tasks have ended.
func (s *Server) Close() {
	s.mu.Lock()
	wasClosed, connections, w := s.closed, s.connections, s.world
	s.closed, s.connections = true, nil
	s.mu.Unlock()
	if wasClosed {
		return
	}
	close(s.closing)
	for _, port := range []*loopback.Acceptor{s.port, s.terminalPort} {
		if port != nil {
			port.Close()
		}
	}
	if w != nil {
		w.pmix.Close()
	}
	for conn := range connections {
		_ = conn.Close()
	}
	s.serving.Wait()
	if w != nil || s.lastSingleton > 0 {
		_ = os.RemoveAll(s.config.ScratchDir)
		Scrub(s.config.Job.Name)
	}
}
