package cause

// This file sees when and how a task's workers end. They are not our children, so it holds a pidfd for each.

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// worker is a process with a RANK of its own.
type worker struct {
	pid    int
	handle *os.File
	ended  bool
	ending ending
}

// watchWorker has ended called from another goroutine, unless the handle is closed first.
func watchWorker(pid int, ended func(*worker)) (*worker, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller waits for it
	w := &worker{pid: pid, handle: os.NewFile(uintptr(fd), "pidfd")}
	connection, _ := w.handle.SyscallConn() // fails only for a nil file
	go func() {
		if connection.Read(hasEnded) == nil {
			ended(w)
		}
	}()
	return w, nil
}

func hasEnded(pidfd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// check notes the worker's status if it has just ended.
func (w *worker) check() (justEnded bool) {
	connection, _ := w.handle.SyscallConn()
	_ = connection.Control(func(pidfd uintptr) { // fails once the handle is closed
		justEnded = !w.ended && hasEnded(pidfd)
		if justEnded {
			w.ended = true
			w.ending.Status, w.ending.Unknown = statusOf(int(pidfd), w.pid)
		}
	})
	return justEnded
}

// statusOf reads a zombie's status, which works under a parent that polls, as torchrun does. Once the parent has
// reaped it, only Linux 6.15 and later still tell.
func statusOf(pidfd, pid int) (status syscall.WaitStatus, unknown bool) {
	const state, exitCode = 0, 49 // fields after the name
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) > exitCode && fields[state] == "Z" {
		code, err := strconv.Atoi(fields[exitCode])
		return syscall.WaitStatus(code), err != nil
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(pidfd, &info)
	return syscall.WaitStatus(info.Exit_code), err != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0
}
