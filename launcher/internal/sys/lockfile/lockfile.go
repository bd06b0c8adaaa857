// Package lockfile locks and replaces the small files in a state folder.
package lockfile

import (
	"errors"
	"fmt"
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

// Replace replaces a file atomically.
func Replace(path string, data []byte) error {
	draft := path + "." + strconv.Itoa(os.Getpid())
	file, err := Lock(draft, Exclusive)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = errors.Join(file.Truncate(int64(len(data))), os.Rename(draft, path))
	}
	if err != nil {
		_, _ = file.Close(), os.Remove(draft)
		return advise(err)
	}
	return file.Close()
}

func advise(err error) error { return fmt.Errorf("%w; %s", err, statedir.Advice) }
