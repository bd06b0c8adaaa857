package process

// This file deals with the descendants whose own parents have ended.

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process their parent.
func AdoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // cannot fail since Linux 3.4
}

// HasOrphans tells whether a step whose tasks have ended may have left a process behind.
// It spares nearly every step the search through all of the machine's processes.
func (s *Supervisor) HasOrphans(step Tracker) bool {
	if !s.knowsOfChildren() && !hasChildren() {
		return false
	}
	s.reaping.Lock() // then no child leaves the list, and one that ends still shows its process tag
	defer s.reaping.Unlock()
	pids, err := s.Adopted()
	for _, pid := range pids {
		if s.isChild(pid) {
			continue
		}
		if tag, _ := tagOf(pid); step.Tracks(tag.step(), tag.rank()) {
			return true
		}
	}
	return err != nil
}

// fewChildren is how many may stand among the orphans, where every step that ends has to check them.
const fewChildren = 16

// offFirstThread has a child made by another thread than the one that adopts orphans.
func (s *Supervisor) offFirstThread(makeChild func(*script) int) func(*script) int {
	return func(steps *script) int {
		if unix.Gettid() != s.self { // should the goroutine move there just now, one more child does no harm
			return makeChild(steps)
		}
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		made := make(chan int)
		go func() { made <- makeChild(steps) }()
		return <-made
	}
}

// KillOrphans ends a generation at a time: the children of the dead become ours.
func (s *Supervisor) KillOrphans() {
	for deadline := time.Now().Add(killLimit); hasChildren() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		s.reaping.Lock()
		pids, err := s.Adopted()
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		s.reaping.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *Supervisor) knowsOfChildren() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.children) > 0
}

func hasChildren() bool {
	return !errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}

// Adopted lists the first thread's children, among which the kernel puts every orphan.
func (s *Supervisor) Adopted() (pids []int, err error) { return childrenOf(s.self, s.self) }
