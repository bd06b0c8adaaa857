package process

// This file catches signals through a pipe. os/signal starts two threads and makes a round trip
// between them for each signal, and waiting for children takes a third: a fifth of a short step.

import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"glaunch/launcher/internal/sys/stack"

	"golang.org/x/sys/unix"
)

// signalPipe is where the handler writes each signal's number. It is set once; a handler can reach only a global.
var signalPipe int //nolint:unused // read by the assembly

// signalHandler returns the handler's address.
func signalHandler() uintptr

// ignored is SIG_IGN.
const ignored = 1

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uintptr }

func sigaction(number syscall.Signal, next, previous *action) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), // fails only for a wrong number
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), signalSetBytes, 0, 0)
}

// catch keeps the rest of Go's own action: its signal stack, its restarted calls and its way back.
func catch(numbers ...syscall.Signal) {
	var ours action
	var caught unix.Sigset_t
	sigaction(unix.SIGURG, nil, &ours)
	ours.handler = signalHandler()
	for _, number := range numbers {
		sigaction(number, &ours, nil)
		caught.Val[0] |= 1 << (number - 1)
	}
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &caught, nil) // the caller may have blocked them; one thread is enough
}

// Notify has deliver, which must not block, called for each of these signals. A later call replaces deliver.
func (s *Supervisor) Notify(deliver func(syscall.Signal), numbers ...syscall.Signal) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.listen(); err != nil {
		return err
	}
	s.deliver = deliver
	catch(numbers...)
	return nil
}

// listen is called with the lock held.
func (s *Supervisor) listen() error {
	if s.listening {
		return nil
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return fmt.Errorf("pipe: %w", err)
	}
	s.listening, signalPipe = true, ends[1]
	catch(unix.SIGCHLD)
	stack.Go(func() { s.dispatch(os.NewFile(uintptr(ends[0]), "signals")) })
	return nil
}

func (s *Supervisor) dispatch(pipe *os.File) {
	numbers := make([]byte, 64)
	for {
		count, _ := pipe.Read(numbers) // its other end is never closed
		s.mutex.Lock()
		deliver := s.deliver
		s.mutex.Unlock()
		for _, number := range numbers[:count] {
			if syscall.Signal(number) != unix.SIGCHLD {
				deliver(syscall.Signal(number))
			}
		}
		s.reap() // whatever came, since a full pipe drops signals
	}
}

// ContinueAfter has the kernel send this process SIGCONT once the time has passed, so that being stopped cannot make it late.
func ContinueAfter(delay time.Duration) (cancel func()) {
	timer, made := newTimer()
	if !made {
		return func() {}
	}
	// It repeats, since a background process that touches its terminal is stopped again.
	times := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay)), Interval: unix.Timespec{Sec: 1}}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0)
	return timer.remove
}

// continueTimer is a kernel's timer that sends SIGCONT.
type continueTimer int32

func newTimer() (timer continueTimer, made bool) {
	event := struct { // the kernel's struct sigevent
		value          uintptr
		number, notify int32
		_              [48]byte
	}{number: int32(unix.SIGCONT)}
	_, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	return timer, errno == 0
}

func (t continueTimer) remove() { _, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(t), 0, 0) }

// canQueueSignals tells whether the user's quota of pending signals (ulimit -i) has room. A timer takes from it too.
func canQueueSignals() bool {
	const plenty = 1024
	timer, made := newTimer()
	if made {
		timer.remove()
	}
	return made && ownLimit(unix.RLIMIT_SIGPENDING).Cur >= plenty
}
