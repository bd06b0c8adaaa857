package probe

// This file words what the kernel alone can tell of a thread.

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// kernelsView is a stack without its frames yet. Its words read as "sleeping in the system call read (pipe_read)".
func kernelsView(pid, tid int) Stack {
	state := threadState(pid, tid)
	view := Stack{State: state, Kernel: state.String(), Late: true}
	if state == Running || state == Stopped {
		return view
	}
	first, _, _ := strings.Cut(readText(threadPath(pid, tid, "syscall")), " ")
	if number, err := strconv.Atoi(first); err == nil && number >= 0 {
		view.Kernel += " in the system call " + systemCallName(number)
	}
	if place := readText(threadPath(pid, tid, "wchan")); len(place) > 1 {
		view.Kernel += " (" + place + ")"
	}
	view.Timer = strings.Contains(view.Kernel, "nanosleep")
	return view
}

// systemCallName knows the calls that block, of those that every architecture has. The kernel's function tells the rest.
func systemCallName(number int) string {
	name, known := map[int]string{
		unix.SYS_READ: "read", unix.SYS_WRITE: "write", unix.SYS_READV: "readv", unix.SYS_WRITEV: "writev",
		unix.SYS_PREAD64: "pread", unix.SYS_PWRITE64: "pwrite", unix.SYS_OPENAT: "open", unix.SYS_CLOSE: "close",
		unix.SYS_FSYNC: "fsync", unix.SYS_FDATASYNC: "fdatasync", unix.SYS_FLOCK: "flock", unix.SYS_FCNTL: "fcntl",
		unix.SYS_IOCTL: "ioctl", unix.SYS_STATX: "statx", unix.SYS_GETDENTS64: "getdents", unix.SYS_FUTEX: "futex",
		unix.SYS_NANOSLEEP: "nanosleep", unix.SYS_CLOCK_NANOSLEEP: "clock_nanosleep", unix.SYS_RESTART_SYSCALL: "restart_syscall",
		unix.SYS_PPOLL: "ppoll", unix.SYS_PSELECT6: "pselect", unix.SYS_EPOLL_PWAIT: "epoll_pwait",
		unix.SYS_WAIT4: "wait4", unix.SYS_WAITID: "waitid", unix.SYS_RT_SIGSUSPEND: "sigsuspend", unix.SYS_RT_SIGTIMEDWAIT: "sigtimedwait",
		unix.SYS_CONNECT: "connect", unix.SYS_ACCEPT: "accept", unix.SYS_ACCEPT4: "accept4", unix.SYS_RECVFROM: "recvfrom",
		unix.SYS_RECVMSG: "recvmsg", unix.SYS_SENDTO: "sendto", unix.SYS_SENDMSG: "sendmsg",
	}[number]
	if !known {
		return "number " + strconv.Itoa(number)
	}
	return name
}
