// Package procfd opens files that have lost their names, through the processes that still have them open.
package procfd

import (
	"bytes"
	"iter"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Deleted ends the kernel's name for a file that has been removed.
const Deleted = " (deleted)"

// Descriptor is an open file of some process.
type Descriptor struct{ PID, FD int }

func (d Descriptor) path() string {
	return "/proc/" + strconv.Itoa(d.PID) + "/fd/" + strconv.Itoa(d.FD)
}

// Own is a path to one of this process's open files.
func Own(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Open opens the file anew if it is this user's and its name is the expected one. Otherwise its error is ENOENT.
// It looks through a handle that opens nothing, since the descriptor may stand for anything by now.
func (d Descriptor) Open(flags int, expected func(name string) bool) (int, error) {
	handle, err := unix.Open(d.path(), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == unix.EMFILE || err == unix.ENFILE {
		return 0, err
	}
	if err != nil {
		return 0, unix.ENOENT
	}
	defer func() { _ = unix.Close(handle) }()
	var stat unix.Stat_t
	if name, _ := os.Readlink(Own(handle)); !expected(name) || unix.Fstat(handle, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return 0, unix.ENOENT
	}
	return unix.Open(Own(handle), flags|unix.O_CLOEXEC, 0)
}

// EndingIn yields the descriptors of the files whose names have a suffix, in all the processes that this one may look at.
func EndingIn(suffix string) iter.Seq[Descriptor] {
	return func(yield func(Descriptor) bool) {
		entries, link := make([]byte, 8192), make([]byte, unix.PathMax)
		for proc, pid := range numbersIn(unix.AT_FDCWD, "/proc", entries) {
			for dir, fd := range numbersIn(proc, strconv.Itoa(pid)+"/fd", entries) {
				length, err := unix.Readlinkat(dir, strconv.Itoa(fd), link)
				if err == nil && bytes.HasSuffix(link[:length], []byte(suffix)) && !yield(Descriptor{pid, fd}) {
					return
				}
			}
		}
	}
}

// numbersIn yields a folder's descriptor with each of its numbered entries. It spares system calls, since a job's first step waits for it.
func numbersIn(parent int, folder string, buffer []byte) iter.Seq2[int, int] {
	return func(yield func(dir, number int) bool) {
		dir, err := unix.Openat(parent, folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return // another user's process, or one that has ended
		}
		defer func() { _ = unix.Close(dir) }()
		for length, _ := unix.ReadDirent(dir, buffer); length > 0; length, _ = unix.ReadDirent(dir, buffer) {
			_, _, names := unix.ParseDirent(buffer[:length], -1, nil)
			for _, name := range names {
				if number, err := strconv.Atoi(name); err == nil && !yield(dir, number) {
					return
				}
			}
		}
	}
}
