// Package lockfile locks and replaces the small files in a state folder.
package lockfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/statedir"
)

// Mode is a way of taking a lock.
type Mode int

// The modes. IfFree fails instead of waiting.
const (
	Exclusive Mode = unix.LOCK_EX
	Shared    Mode = unix.LOCK_SH
	IfFree    Mode = unix.LOCK_EX | unix.LOCK_NB
)

// Lock holds a file's lock until the file, and every copy of its descriptor, is closed.
func Lock(path string, mode Mode) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, advise(err)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), int(mode))
	}
	if err != nil {
		_ = file.Close()
		return nil, advise(fmt.Errorf("cannot lock %s: %w", path, err))
	}
	return file, nil
}

// Publish replaces a file atomically. ReadLive finds the data until the result is closed, or this process dies.
func Publish(path string, data []byte) (*os.File, error) {
	draft := path + "." + strconv.Itoa(os.Getpid())
	file, err := Lock(draft, Exclusive)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(data)
	if err == nil {
		err = errors.Join(file.Truncate(int64(len(data))), os.Rename(draft, path))
	}
	if err != nil {
		_, _ = file.Close(), os.Remove(draft)
		return nil, advise(err)
	}
	return file, nil
}

// Replace replaces a file atomically.
func Replace(path string, data []byte) error {
	file, err := Publish(path, data)
	if err != nil {
		return err
	}
	return file.Close()
}

// ReadLive returns what was published, if its publisher still has it open.
func ReadLive(path string) (data []byte, live bool) {
	for {
		file, err := os.Open(path)
		if err != nil {
			return nil, false
		}
		data, live = readIfLocked(file)
		replaced := !live && isReplaced(file)
		_ = file.Close()
		if !replaced {
			return data, live
		}
	}
}

func readIfLocked(file *os.File) ([]byte, bool) {
	if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, false
	}
	data, err := io.ReadAll(file)
	return data, err == nil
}

func isReplaced(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 0
}

func advise(err error) error { return fmt.Errorf("%w; %s", err, statedir.Advice) }
