package process

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const reapDelay = 20 * time.Millisecond

// Supervisor starts this process's children, waits for all of them and for their orphans, and takes
// its signals. A process has at most one, and starts no child in any other way.
type Supervisor struct {
	self       int
	openFiles  Limit
	processes  Limit
	highest    int
	threads    sync.Once
	peak       ownPeak
	timerSlack atomic.Int64 // 0 until RelaxTimers

	reaping sync.Mutex
	reapDue atomic.Bool
	scan    sharedScan

	mutex     sync.Mutex
	children  map[int]func(Exit)
	starting  map[*script]bool
	youngest  [4]int // of the children, or of those that were
	listening bool
	pool      *fdPool
	deliver   func(syscall.Signal)
}

// NewSupervisor notes what this process was started with, which is what its children get.
func NewSupervisor() *Supervisor {
	return &Supervisor{
		self: os.Getpid(), openFiles: callerOpenFiles(), processes: setSoftLimit(unix.RLIMIT_NPROC, unix.RLIM_INFINITY), highest: highestToClose(),
		children: map[int]func(Exit){}, starting: map[*script]bool{},
	}
}

// Start runs a command and returns its id. Unless it fails, onExit is called once, and must not block.
// It returns when the program has been loaded, which on a slow file system holds up only its caller.
func (s *Supervisor) Start(command Command, onExit func(Exit)) (int, error) {
	end, releasePool := s.moveToPool(&command)
	defer releasePool()
	steps := s.prepare(&command, s.highest, end)
	steps.resetSignals(&command)
	steps.exec(&command)
	pid, err := s.create(steps, (*script).spawn, onExit)
	if err != nil {
		return 0, err
	}
	return pid, steps.failure(&command)
}

// prepare returns what a child does before exec. It closes descriptors up to highest one by one, and copies only those below end, unless that is 0.
func (s *Supervisor) prepare(command *Command, highest, end int) *script {
	steps := &script{calls: make([]call, 0, 56)}
	steps.copyFilesBelow(end)
	steps.detach(command, s.self)
	steps.tag(command.Tag)
	steps.adjustOOMScore(command.OOMScore)
	steps.arrangeFiles(command, highest)
	steps.bind(command)
	if command.Traceable {
		steps.try(unix.SYS_PRCTL, unix.PR_SET_PTRACER, uintptr(s.self))
	}
	if slack := s.timerSlack.Load(); slack != 0 {
		steps.try(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack))
	}
	steps.setAttributes(command, s.openFiles, s.processes)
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
		s.youngest = [...]int{pid, s.youngest[0], s.youngest[1], s.youngest[2]}
	}
	return pid, err
}

// reap waits for the children that have ended. A wait for any child makes the kernel go through all of them,
// so with many children it first asks for the youngest by id, and puts off the general wait to serve many exits.
func (s *Supervisor) reap() {
	s.mutex.Lock()
	youngest, many := s.youngest, len(s.children) >= manyChildren
	s.mutex.Unlock()
	found := false
	for index := 0; many && index < len(youngest); index++ {
		found = s.isChild(youngest[index]) && s.reapOne(youngest[index]) || found
	}
	if !found {
		s.reapAll()
		return
	}
	alreadyDue := s.reapDue.Swap(true)
	if !alreadyDue {
		time.AfterFunc(reapDelay, s.reapAll)
	}
}

func (s *Supervisor) reapAll() {
	s.reapDue.Store(false)
	for s.reapOne(-1) {
	}
}

func (s *Supervisor) reapOne(wanted int) (found bool) {
	var status syscall.WaitStatus
	var usage syscall.Rusage
	s.reaping.Lock()
	pid, _ := syscall.Wait4(wanted, &status, unix.WNOHANG, &usage)
	s.reaping.Unlock()
	if pid <= 0 || status.Stopped() { // as is a process that this one traces
		return pid > 0
	}
	exit := Exit{status, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), time.Duration(usage.Stime.Nano()), usage.Maxrss}
	if onExit := s.forget(pid, exit); onExit != nil {
		onExit(exit)
	}
	return true
}

// forget drops a child from the list. An unknown one may have ended before Start listed it, so each start under way gets its exit.
func (s *Supervisor) forget(pid int, exit Exit) func(Exit) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.dropIdlePool()
	onExit := s.children[pid]
	delete(s.children, pid)
	if onExit == nil {
		for steps := range s.starting {
			if steps.exits == nil {
				steps.exits = map[int]Exit{}
			}
			steps.exits[pid] = exit
		}
	}
	return onExit
}
