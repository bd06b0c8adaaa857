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
	onOpened bool // the first argument is the descriptor that was opened last
}

// script is all that a child does. The last call is execve.
type script struct {
	calls      []call
	parent     uintptr // if not 0, the child ends when it finds that this process died first
	pidDigits  []byte  // where the child writes its id, inside its environment
	keep       []unsafe.Pointer
	mask       uint64  // see swapMask
	cloneFlags uintptr // for spawn, beside those of a vfork

	failedCall int // the child's answer, with errno
	errno      syscall.Errno

	exits map[int]Exit // of the unknown children that ended during the start
}

// vfork returns 0 in the child, and in the parent the child's id or a negated errno.
func vfork(flags uintptr) int

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// spawn runs the script in a child that borrows this thread's stack until it has called exec.
// That can take minutes on a slow file system, so the runtime is told to go on without this thread.
//
//go:noinline
//go:norace
//go:nosplit
func (s *script) spawn() int {
	entersyscall()
	s.swapMask()
	pid := vfork(unix.CLONE_VM | unix.CLONE_VFORK | uintptr(unix.SIGCHLD) | s.cloneFlags)
	if pid == 0 {
		s.run()
	}
	s.swapMask()
	exitsyscall()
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
	var opened uintptr
	for index := range s.calls {
		next := &s.calls[index]
		if next.number == unix.SYS_EXECVE && s.orphaned() {
			break
		}
		if next.onOpened {
			next.args[0] = opened
		}
		result, _, errno := syscall.RawSyscall6(next.number, next.args[0], next.args[1], next.args[2], next.args[3], 0, 0)
		if errno != 0 && !next.optional {
			s.failedCall, s.errno = index, errno
			break
		}
		if next.number == unix.SYS_CLONE && result != 0 { // the copy goes on, as an orphan
			break
		}
		if next.number == unix.SYS_OPENAT || next.number == unix.SYS_FCNTL && next.onOpened {
			opened = result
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
