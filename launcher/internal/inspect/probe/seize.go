package probe

// This file holds a thread still while its registers and stack are copied. Under Yama only a process's ancestors may
// do so, which a debugger started beside it is not. No signal is sent, so nothing stays stopped if we die meanwhile.

import (
	"encoding/binary"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architecture places the general registers, each of 8 bytes, as ptrace and core files lay them out.
type architecture struct {
	machine                      uint16 // ELF's e_machine
	registers, stackTop, counter int
}

func thisArchitecture() architecture {
	switch runtime.GOARCH {
	case "arm64":
		return architecture{183, 34, 31, 32}
	case "ppc64le":
		return architecture{21, 48, 1, 32}
	}
	return architecture{62, 27, 19, 16}
}

// thread is a copy of a thread, enough to unwind it.
type thread struct {
	id        int
	registers []byte
	stack     segment
}

var errNeverStopped = errors.New("the thread ended before it stopped")

// copyThread can block for as long as the thread is stuck in the kernel, so callers do not wait for it past their limit.
func (m *memory) copyThread(tid int) (copied thread, err error) {
	copied = thread{id: tid, registers: make([]byte, 8*thisArchitecture().registers)}
	if threadState(m.pid, tid) == DiskWait && copied.guessRegisters(m.pid) {
		copied.stack = m.stackOf(&copied)
		return copied, nil
	}
	// The tracer is a thread, not a process. It must not end either, since tasks die with the thread that forked them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.PtraceSeize(tid); err != nil && copied.guessRegisters(m.pid) { // as under strace
		copied.stack = m.stackOf(&copied)
		return copied, nil
	} else if err != nil {
		return copied, err
	}
	_ = unix.PtraceInterrupt(tid) // fails only if it has ended, which the wait finds
	pending, err := awaitStop(m.pid, tid)
	if err != nil {
		return copied, err
	}
	defer func() { _ = ptrace(unix.PTRACE_DETACH, tid, 0, uintptr(pending)) }() // it may have been killed
	vector := unix.Iovec{Base: &copied.registers[0], Len: uint64(len(copied.registers))}
	if err := ptraceInto(unix.PTRACE_GETREGSET, tid, noteStatus, unsafe.Pointer(&vector)); err != nil {
		return copied, err
	}
	copied.stack = m.stackOf(&copied)
	return copied, nil
}

// awaitStop polls, because the supervisor's wait4 consumes the stop event. It returns the signal to deliver on detach, if any.
func awaitStop(pid, tid int) (pending int32, err error) {
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		var info unix.Siginfo
		if ptraceInto(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info)) == nil {
			if info.Code>>8 == unix.PTRACE_EVENT_STOP {
				return 0, nil
			}
			return info.Signo, nil
		}
		if status := readText(threadPath(pid, tid, "status")); status == "" || strings.Contains(status, "\nState:\tZ") {
			return 0, errNeverStopped
		}
		time.Sleep(pause)
	}
}

func ptrace(request, tid int, address, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func ptraceInto(request, tid int, address uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// guessRegisters serves a thread that cannot be stopped. The kernel shows only its stack pointer and program counter.
func (t *thread) guessRegisters(pid int) bool {
	words := strings.Fields(readText(threadPath(pid, t.id, "syscall")))
	if len(words) < 3 {
		return false
	}
	for index, register := range []int{thisArchitecture().stackTop, thisArchitecture().counter} {
		value, _ := strconv.ParseUint(words[len(words)-2+index], 0, 64)
		binary.LittleEndian.PutUint64(t.registers[8*register:], value)
	}
	return true
}
