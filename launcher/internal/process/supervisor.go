package process

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Supervisor starts this process's children, waits for all of them and for their orphans, and takes
// its signals. A process has at most one, and starts no child in any other way.
type Supervisor struct {
	self         int
	openFiles    Limit
	processes    Limit
	highest      int
	staysIgnored syscall.Signal // SIGHUP under nohup
	threads      sync.Once

	reaping sync.Mutex
	census  sharedCensus

	mutex     sync.Mutex
	children  map[int]func(Exit)
	starting  map[*script]bool
	listening bool
	deliver   func(syscall.Signal)
}

// NewSupervisor notes what this process was started with, which is what its children get.
func NewSupervisor() *Supervisor {
	s := &Supervisor{
		self: os.Getpid(), openFiles: callerOpenFiles(), processes: raise(unix.RLIMIT_NPROC), highest: highestToClose(),
		children: map[int]func(Exit){}, starting: map[*script]bool{},
	}
	if signal.Ignored(unix.SIGHUP) {
		s.staysIgnored = unix.SIGHUP
	}
	return s
}

// Start runs a command and returns its id. Unless it fails, onExit is called once, and must not block.
// It returns when the program has been loaded, which on a slow file system holds up only its caller.
func (s *Supervisor) Start(command Command, onExit func(Exit)) (int, error) {
	steps := s.prepare(&command, s.highest)
	steps.resetSignals(s.staysIgnored)
	steps.exec(&command)
	pid, err := s.create(steps, (*script).spawn, onExit)
	if err != nil {
		return 0, err
	}
	return pid, steps.failure(&command)
}

func (s *Supervisor) prepare(command *Command, highest int) *script {
	steps := &script{calls: make([]call, 0, 56)}
	steps.detach(command, s.self)
	steps.mark(command.Mark)
	steps.adjustOOMScore(command.OOMScore)
	steps.arrangeFiles(command, highest)
	steps.bind(command)
	if command.Traceable {
		steps.try(unix.SYS_PRCTL, unix.PR_SET_PTRACER, uintptr(s.self))
	}
	steps.settle(command, s.openFiles, s.processes)
	return steps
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

// create makes a child and lists it. One that could not be set up is left to be reaped like an orphan.
func (s *Supervisor) create(steps *script, makeChild func(*script) int, onExit func(Exit)) (int, error) {
	s.mutex.Lock()
	err := s.listen()
	if err == nil {
		s.starting[steps] = true
	}
	if len(s.children) > fewChildren {
		makeChild = s.offFirstThread(makeChild)
	}
	s.mutex.Unlock()
	if err != nil {
		return 0, err
	}
	pid, err := steps.start(makeChild)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.starting, steps)
	switch exit, ended := steps.exits[pid]; {
	case err != nil || steps.errno != 0:
	case ended:
		go onExit(exit)
	default:
		s.children[pid] = onExit
	}
	return pid, err
}

func (s *Supervisor) reap() {
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		s.reaping.Lock()
		pid, _ := syscall.Wait4(-1, &status, unix.WNOHANG, &usage)
		if s.reaping.Unlock(); pid <= 0 {
			return
		}
		if status.Stopped() { // a process that this one traces
			continue
		}
		exit := Exit{status, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), usage.Maxrss}
		if onExit := s.forget(pid, exit); onExit != nil {
			onExit(exit)
		}
	}
}

// forget leaves an unknown child's end with the starts under way, since it may have been quicker than its own.
func (s *Supervisor) forget(pid int, exit Exit) func(Exit) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	onExit := s.children[pid]
	if delete(s.children, pid); onExit == nil {
		for steps := range s.starting {
			if steps.exits == nil {
				steps.exits = map[int]Exit{}
			}
			steps.exits[pid] = exit
		}
	}
	return onExit
}
