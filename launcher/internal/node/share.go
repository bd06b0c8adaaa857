package node

// This file is a share's life: start, orders, and the end.

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/streams"
)

// Host runs shares in this process.
type Host struct {
	Supervisor *process.Supervisor
}

// NewHost returns the process's one host.
func NewHost() *Host { return &Host{Supervisor: process.NewSupervisor()} }

// Share is the running tasks of one step on one node.
type Share struct {
	spec       Spec
	supervisor *process.Supervisor
	report     Reporter

	poller  *streams.Poller
	outputs *outputs
	inputs  inputs
	pmi     *pmiLink
	oom     oomCounter

	running  sync.WaitGroup // tasks whose end is not reported yet
	launched chan struct{}  // closed when no more tasks will start
	killed   chan struct{}
	failOnce sync.Once

	mutex     sync.Mutex
	pids      map[int]bool   // of the living tasks
	ending    syscall.Signal // the signal that is ending the share, or 0
	pending   []syscall.Signal
	forwarded uint64 // a bit for each signal that was sent to the tasks
	lingers   bool   // a task died of the ending signal, so what it started still has its grace
	killTimer *time.Timer
	ended     bool
	usage     process.Exit
}

// Start runs a share in the background. Whatever goes wrong arrives as a report.
func (h *Host) Start(spec Spec, stateDir string, report Reporter) *Share {
	s := &Share{
		spec: spec, supervisor: h.Supervisor, report: report,
		launched: make(chan struct{}), killed: make(chan struct{}), pids: map[int]bool{},
	}
	s.pmi = &pmiLink{share: s, stateDir: stateDir, ready: make(chan struct{})}
	go s.run()
	return s
}

func (s *Share) run() {
	if err := s.launch(); err != nil {
		s.fail(1, err.Error())
	}
	s.finishLaunch()
	s.running.Wait()
	s.endLeftovers()
	s.release()
	s.report(Report{Kind: Ended, CPUTime: s.usage.CPUTime, PeakMemoryKB: s.usage.PeakMemoryKB})
}

// finishLaunch delivers the signals that came while some tasks did not exist yet.
func (s *Share) finishLaunch() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	close(s.launched)
	for _, number := range s.pending {
		s.signalTasks(number)
	}
}

func (s *Share) endLeftovers() {
	s.pmi.close()
	if !s.supervisor.HasOrphans(s.spec.Mark) {
		return
	}
	s.mutex.Lock()
	patient := s.spec.WaitForChildren || s.lingers
	s.mutex.Unlock()
	if patient {
		process.Await(s.spec.Mark, s.killed)
	}
	if err := process.Sweep(s.spec.Mark); err != nil {
		s.fail(1, err.Error())
	}
}

func (s *Share) release() {
	s.mutex.Lock()
	s.ended = true
	if s.killTimer != nil {
		s.killTimer.Stop()
	}
	s.mutex.Unlock()
	s.oom.stop()
	s.inputs.close()
	if s.poller != nil {
		s.poller.Stop()
		s.outputs.close()
	}
}

// fail reports the first reason why the step cannot go on, and ends the tasks.
func (s *Share) fail(exitCode int, reason string) {
	s.failOnce.Do(func() {
		s.report(Report{Kind: Failed, ExitCode: exitCode, Reason: fmt.Sprintf("%s: %s", s.spec.Node, reason)})
	})
	s.kill()
}

// Send delivers an order from the launcher.
func (s *Share) Send(order Order) {
	switch order.Kind {
	case Signal:
		s.signal(order.Signal)
	case Terminate:
		s.terminate(order.Signal)
	case Kill:
		s.kill()
	case Input:
		s.feed(order.Data)
	case Resize:
		s.inputs.resize(WindowSize{order.Rows, order.Columns})
	case ToPMI:
		s.pmi.receive(order.PMI)
	}
}

func (s *Share) feed(data []byte) {
	if <-s.launched; s.inputs.write(data) == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.ended {
		s.report(Report{Kind: InputClosed})
	}
}

func (s *Share) signal(number syscall.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	select {
	case <-s.launched:
		s.signalTasks(number)
	default:
		s.pending = append(s.pending, number)
	}
}

// signalTasks gives a terminal's signals to a task's whole group, as a terminal would. Others go to
// the task alone: a checkpoint signal would kill the workers that it has forked.
func (s *Share) signalTasks(number syscall.Signal) {
	for pid := range s.pids {
		switch number {
		case unix.SIGINT, unix.SIGSTOP, unix.SIGTSTP, unix.SIGCONT:
			s.supervisor.SignalGroup(pid, number)
		default:
			s.supervisor.Signal(pid, number)
		}
	}
}

// terminate signals every process of the share once, and kills those left after the kill wait.
func (s *Share) terminate(number syscall.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended || s.ending == unix.SIGKILL || s.forwarded&(1<<number) != 0 {
		return
	}
	s.forwarded |= 1 << number
	if s.ending == 0 {
		s.ending, s.killTimer = number, time.AfterFunc(s.spec.KillWait, s.kill)
	}
	process.SignalStrays(s.spec.Mark, s.pids, number)
	for pid := range s.pids {
		s.supervisor.SignalGroup(pid, unix.SIGCONT)
		s.supervisor.SignalGroup(pid, number)
	}
}

func (s *Share) kill() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended || s.ending == unix.SIGKILL {
		return
	}
	s.ending = unix.SIGKILL
	close(s.killed)
	for pid := range s.pids {
		s.supervisor.SignalGroup(pid, unix.SIGKILL)
	}
}
