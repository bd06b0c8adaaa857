package process

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Supervisor starts this process's children and waits for all of them, and for their orphans.
// A process has at most one, and while it has children nothing else may wait for a child.
type Supervisor struct {
	self         int
	openFiles    Limit
	highest      int
	staysIgnored syscall.Signal // SIGHUP under nohup

	starting  sync.RWMutex // read-held from a fork until the child is listed
	mutex     sync.Mutex
	children  map[int]func(Exit)
	reaping   bool // there are children, or one is on its way
	listening bool
	deliver   func(syscall.Signal)
}

// NewSupervisor makes this process the parent of its descendants' orphans.
func NewSupervisor() *Supervisor {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // cannot fail since Linux 3.4
	s := &Supervisor{self: os.Getpid(), openFiles: callerOpenFiles(), highest: highestToClose(), children: map[int]func(Exit){}}
	if signal.Ignored(unix.SIGHUP) {
		s.staysIgnored = unix.SIGHUP
	}
	return s
}

// Start runs a command and returns its id. Unless it fails, onExit is called once, and must not block.
func (s *Supervisor) Start(command Command, onExit func(Exit)) (int, error) {
	steps := &script{calls: make([]call, 0, 48)}
	steps.detach(&command, s.self)
	steps.arrangeFiles(command.Files, s.highest)
	steps.bind(&command)
	steps.settle(&command, s.openFiles)
	steps.resetSignals(s.staysIgnored)
	steps.exec(&command)

	pid, err := s.create(steps, (*script).spawn, onExit)
	if err != nil {
		return 0, err
	}
	return pid, steps.failure(&command)
}

// Run starts a command and waits for it. After a limit other than 0 it kills the command's process group.
func (s *Supervisor) Run(command Command, limit time.Duration) (Exit, error) {
	ended := make(chan Exit, 1)
	pid, err := s.Start(command, func(exit Exit) { ended <- exit })
	if err != nil {
		return Exit{}, err
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { s.SignalGroup(pid, unix.SIGKILL) }).Stop()
	}
	return <-ended, nil
}

// Signal sends a signal to a child that has not ended yet.
func (s *Supervisor) Signal(pid int, number syscall.Signal) {
	if s.isChild(pid) {
		_ = unix.Kill(pid, number) // it may be ending just now
	}
}

// SignalGroup sends a signal to the process group of a child that has not ended yet.
func (s *Supervisor) SignalGroup(pid int, number syscall.Signal) {
	if s.isChild(pid) {
		_ = unix.Kill(-pid, number)
	}
}

func (s *Supervisor) isChild(pid int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.children[pid] != nil
}

// create makes a child and lists it. One that could not be set up is listed only to be reaped.
func (s *Supervisor) create(steps *script, makeChild func(*script) int, onExit func(Exit)) (int, error) {
	s.starting.RLock()
	defer s.starting.RUnlock()
	s.mutex.Lock()
	err := s.listen()
	s.reaping = true
	s.mutex.Unlock()
	if err != nil {
		return 0, err
	}
	pid, err := steps.start(makeChild)
	if err != nil {
		return 0, err
	}
	if steps.errno != 0 {
		onExit = func(Exit) {}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.children[pid] = onExit
	return pid, nil
}

func (s *Supervisor) reap() {
	s.mutex.Lock()
	reaping := s.reaping
	s.mutex.Unlock()
	for reaping {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, unix.WNOHANG, &usage)
		if errors.Is(err, unix.ECHILD) {
			s.rest()
		}
		if pid <= 0 {
			return
		}
		s.ended(pid, Exit{status, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), usage.Maxrss})
	}
}

// rest lets os/exec wait for children of its own again.
func (s *Supervisor) rest() {
	if s.starting.TryLock() {
		s.mutex.Lock()
		s.reaping = len(s.children) > 0
		s.mutex.Unlock()
		s.starting.Unlock()
	}
}

func (s *Supervisor) ended(pid int, exit Exit) {
	onExit := s.forget(pid)
	if onExit == nil { // an orphan, or a child that was quicker than its Start
		s.starting.Lock()
		onExit = s.forget(pid)
		s.starting.Unlock()
	}
	if onExit != nil {
		onExit(exit)
	}
}

func (s *Supervisor) forget(pid int) func(Exit) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	onExit := s.children[pid]
	delete(s.children, pid)
	return onExit
}
