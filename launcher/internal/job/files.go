package job

// This file locks and replaces files in the state folder.

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/statedir"
)

const exclusive = unix.LOCK_EX

func lockFile(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, statedir.Advice)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w; %s", path, err, statedir.Advice)
	}
	return file, nil
}

func replaceFile(path string, data []byte) error {
	draft := path + "." + strconv.Itoa(os.Getpid())
	err := os.WriteFile(draft, data, 0o600)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return fmt.Errorf("%w; %s", err, statedir.Advice)
	}
	return nil
}
