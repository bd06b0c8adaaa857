package process

// This file is the code between fork and exec. The child shares its parent's memory and has no Go
// runtime, so nothing here may allocate, grow the stack or store a pointer.

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is a system call for the child to make. Its pointers are kept alive by the script.
type call struct {
	number   uintptr
	args     [4]uintptr
	optional bool // a failure does not stop the child
}

// script is all that a child does. The last call is execve.
type script struct {
	calls     []call
	parent    uintptr // if not 0, the child ends when it finds that this process died first
	pidDigits []byte  // where the child writes its id, inside its environment
	keep      []unsafe.Pointer
	mask      uint64 // see swapMask

	failedCall int // the child's answer, with errno
	errno      syscall.Errno
}

// vfork returns 0 in the child, and in the parent the child's id or a negated errno.
func vfork() int

// spawn runs the script in a child that borrows this thread's stack until it has called exec.
//
//go:noinline
//go:norace
//go:nosplit
func (s *script) spawn() int {
	s.swapMask()
	pid := vfork()
	if pid == 0 {
		s.run()
	}
	s.swapMask()
	return pid
}

// fork runs the script in a copy of this process, for a script that blocks.
//
//go:noinline
//go:norace
//go:nosplit
func (s *script) fork() int {
	s.swapMask()
	pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if pid == 0 {
		s.run()
	}
	s.swapMask()
	if errno != 0 {
		return -int(errno)
	}
	return int(pid)
}

// swapMask trades the thread's blocked signals for the script's. A child starts with all blocked, until it has
// dropped Go's handlers. With no signal and no stack check, the goroutine cannot change threads between two swaps;
// LockOSThread would do too, but starts a thread.
//
//go:norace
//go:nosplit
func (s *script) swapMask() {
	mask := uintptr(unsafe.Pointer(&s.mask))
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, mask, mask, signalSetBytes, 0, 0)
}

//go:noinline
//go:norace
//go:nosplit
func (s *script) run() {
	s.writePID()
	for index := range s.calls {
		next := &s.calls[index]
		if next.number == unix.SYS_EXECVE && s.orphaned() {
			break
		}
		_, _, errno := syscall.RawSyscall6(next.number, next.args[0], next.args[1], next.args[2], next.args[3], 0, 0)
		if errno != 0 && !next.optional {
			s.failedCall, s.errno = index, errno
			break
		}
	}
	for {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 127, 0, 0)
	}
}

// orphaned covers a parent that died before the parent-death signal was armed.
//
//go:norace
//go:nosplit
func (s *script) orphaned() bool {
	parent, _, _ := syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0)
	return s.parent != 0 && parent != s.parent
}

//go:norace
//go:nosplit
func (s *script) writePID() {
	if len(s.pidDigits) == 0 {
		return
	}
	pid, _, _ := syscall.RawSyscall(unix.SYS_GETPID, 0, 0, 0)
	length := 0
	for rest := pid; rest > 0; rest /= 10 {
		length++
	}
	for ; length > 0; pid /= 10 {
		length--
		s.pidDigits[length] = byte('0' + pid%10)
	}
}
