package process

// This file keeps Go's runtime from waking threads. A short step is a chain of small tasks, and a wake-up costs more than most of them.

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// UsefulProcessors is the most that any of glaunch's processes runs on.
const UsefulProcessors = 4

// timerSlack is how late a timer may be.
const timerSlack = 2 * time.Millisecond

// Narrow has this process run on one processor.
func Narrow() { runtime.GOMAXPROCS(1) }

// Widen is for work that can be done side by side.
func Widen() { runtime.GOMAXPROCS(min(runtime.NumCPU(), UsefulProcessors)) }

// RelaxTimers calms the runtime's monitor, which otherwise interrupts a busy process every 70 µs. Children get the usual timers.
// It comes once, and first in a process, since it waits for every thread, also for one that hangs in a file system.
func (s *Supervisor) RelaxTimers() {
	slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err == nil && canQueueSignals() { // or the runtime would wait for ever for its own
		s.timerSlack.Store(int64(slack))
		_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0) // a build with cgo does without
	}
}

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

// AwaitReadable is poll for one descriptor. It gives up the processor at once, which the relaxed monitor would take back only milliseconds later.
func AwaitReadable(fd int) {
	for wanted := (unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}); poll(&wanted) == unix.EINTR; {
	}
}

//go:norace
//go:nosplit
func poll(wanted *unix.PollFd) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(wanted)), 1, 0, 0, 0, 0)
	exitsyscall()
	return errno
}
