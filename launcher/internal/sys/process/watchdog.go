package process

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Watchdog is a child that does nothing until this process dies, and then runs a command.
// Until then it is a bare fork: one sleeping thread, and no program loaded.
type Watchdog struct {
	supervisor *Supervisor
	pid        int
	lifeline   int
	ended      chan struct{}
}

// StartWatchdog arranges for this program to be run again with args, should this process be killed.
func (s *Supervisor) StartWatchdog(args []string) (*Watchdog, error) {
	var lifeline [2]int
	if err := unix.Pipe2(lifeline[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("pipe: %w", err)
	}
	defer unix.Close(lifeline[0])
	command := Command{Path: Self, Args: args, Env: os.Environ(), Files: []int{lifeline[0], Null, Null}, Tag: NoTag, Outlives: true}
	steps := s.prepare(&command, highestToClose(), 0)
	steps.must(unix.SYS_READ, 0, address(steps, new(byte)), 1)
	// Its signals are blocked, so that it survives whatever ends its parent. Ignoring one drops it if it is pending.
	ignore := address(steps, &action{handler: ignored})
	for number := unix.SIGHUP; number <= unix.SIGSYS; number++ {
		if number != unix.SIGCHLD {
			steps.try(unix.SYS_RT_SIGACTION, uintptr(number), ignore, 0, signalSetBytes)
		}
	}
	steps.exec(&command)

	ended := make(chan struct{})
	pid, err := s.create(steps, (*script).fork, func(Exit) { close(ended) })
	if err != nil {
		_ = unix.Close(lifeline[1])
		return nil, err
	}
	return &Watchdog{s, pid, lifeline[1], ended}, nil
}

// Dismiss ends the watchdog before it has run anything.
func (w *Watchdog) Dismiss() {
	w.supervisor.Signal(w.pid, unix.SIGKILL)
	<-w.ended
	_ = unix.Close(w.lifeline)
}
