// Package streams carries tasks' input and output: line framing, labels, file names and fan-out.
package streams

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// File writes to a descriptor, one whole piece at a time. Unlike os.File it leaves the
// descriptor's flags alone, and a closed pipe gives an error instead of ending the process.
type File struct {
	name     string
	fd       int
	mutex    *sync.Mutex
	maxBytes uint64
	widened  bool
}

// Inherit wraps a descriptor that the caller opened.
func Inherit(fd int, name string) *File { return &File{name: name, fd: fd, mutex: new(sync.Mutex)} }

// TakeTurns keeps the pieces of two files apart if both are one pipe, as after 2>&1. It comes before any write.
func (f *File) TakeTurns(other *File) {
	var ours, theirs unix.Stat_t
	if unix.Fstat(f.fd, &ours) == nil && unix.Fstat(other.fd, &theirs) == nil && ours.Dev == theirs.Dev && ours.Ino == theirs.Ino {
		f.mutex = other.mutex
	}
}

// Target names an output file.
type Target struct {
	Path   string
	Append bool
	// These let an agent open the file as its caller would.
	Umask    int
	MaxBytes uint64 // 0 means no limit
}

// Create opens an output file, making its folders as needed.
func Create(target Target) (*File, error) {
	// Always appending lets several nodes, and the tasks themselves, write to one file.
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_CLOEXEC | unix.O_NOCTTY
	if !target.Append {
		flags |= unix.O_TRUNC
	}
	mode := uint32(0o644 &^ target.Umask)
	fd, err := unix.Open(target.Path, flags, mode)
	if errors.Is(err, unix.ENOENT) {
		err = os.MkdirAll(filepath.Dir(target.Path), os.FileMode(0o755&^target.Umask))
		if err == nil {
			fd, err = unix.Open(target.Path, flags, mode)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the output file %q: %w", target.Path, err)
	}
	return &File{name: target.Path, fd: fd, mutex: new(sync.Mutex), maxBytes: target.MaxBytes}, nil
}

func (f *File) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.wouldOutgrow(len(data)) {
		return 0, fmt.Errorf("cannot write to %s: %w (ulimit -f)", f.name, unix.EFBIG)
	}
	piecewise := len(data) > shortLine && f.isPipe()
	if piecewise && len(data) >= PipeCapacity && !f.widened {
		f.widened = true
		WidenPipe(f.fd)
	}
	for written := 0; written < len(data); {
		piece := data[written:]
		if piecewise {
			piece = firstLines(piece)
		}
		count, err := unix.Write(f.fd, piece)
		switch {
		case err == nil:
			written += count
		case errors.Is(err, unix.EAGAIN): // the caller made it non-blocking
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(f.fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return written, fmt.Errorf("cannot write to %s: %w", f.name, err)
		}
	}
	return len(data), nil
}

func (f *File) wouldOutgrow(added int) bool {
	var stat unix.Stat_t
	return f.maxBytes > 0 && unix.Fstat(f.fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && uint64(stat.Size)+uint64(added) > f.maxBytes
}

func (f *File) isPipe() bool {
	var stat unix.Stat_t
	return unix.Fstat(f.fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO
}

// firstLines returns the lines that a pipe takes in one piece, so that another step's cannot land inside one.
func firstLines(data []byte) []byte {
	if len(data) <= shortLine {
		return data
	}
	if end := bytes.LastIndexByte(data[:shortLine], '\n'); end >= 0 {
		return data[:end+1]
	}
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return data[:end+1]
	}
	return data
}

// Close reports what a network file system could not write.
func (f *File) Close() error {
	if err := unix.Close(f.fd); err != nil {
		return fmt.Errorf("cannot write to %s: %w", f.name, err)
	}
	return nil
}

// WriteFile creates a target, adds the data and closes it.
func WriteFile(target Target, data []byte) error {
	file, err := Create(target)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Close())
}

// The sizes of a new pipe, and of one that carries much.
const PipeCapacity, WidePipe = 64 << 10, 256 << 10

// WidenPipe lets a pipe's writer and reader take turns less often. It leaves one that is wide already.
func WidenPipe(fd int) {
	if size, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && size < WidePipe {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, WidePipe) // only a speed-up
	}
}
