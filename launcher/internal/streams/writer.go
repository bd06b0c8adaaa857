// Package streams carries tasks' input and output: line framing, labels, file names and fan-out.
package streams

import (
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
	name  string
	fd    int
	mutex sync.Mutex
}

// Inherit wraps a descriptor that the caller opened.
func Inherit(fd int, name string) *File { return &File{name: name, fd: fd} }

// Target names an output file.
type Target struct {
	Path   string
	Append bool
}

// Create opens an output file, making its folders as needed.
func Create(target Target) (*File, error) {
	// Always appending lets several nodes, and the tasks themselves, write to one file.
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_CLOEXEC | unix.O_NOCTTY
	if !target.Append {
		flags |= unix.O_TRUNC
	}
	fd, err := unix.Open(target.Path, flags, 0o644)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(filepath.Dir(target.Path), 0o755); err == nil {
			fd, err = unix.Open(target.Path, flags, 0o644)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the output file %q: %w", target.Path, err)
	}
	return &File{name: target.Path, fd: fd}, nil
}

func (f *File) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for written := 0; written < len(data); {
		count, err := unix.Write(f.fd, data[written:])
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

// Close reports what a network file system could not write.
func (f *File) Close() error {
	if err := unix.Close(f.fd); err != nil {
		return fmt.Errorf("cannot write to %s: %w", f.name, err)
	}
	return nil
}
