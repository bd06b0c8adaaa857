package history

// This file appends records to the user's file, and to the one in the state folder.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"glaunch/launcher/internal/protocol"

	"golang.org/x/sys/unix"
)

// Off, as the user's file, turns the record off: nothing of the step outlives the job.
const Off = os.DevNull

const (
	// olderSuffix names the part of a history that was set aside when it grew too large.
	olderSuffix = ".old"
	// A history is set aside once the disk has less than this many times its size free.
	roomFactor = 8
	// The room is checked each time a history has grown by a block.
	blockBytes = 4096
)

// Prepare makes sure that Append can write to the file, so that a wrong name is refused before the step runs.
func Prepare(path string) error {
	fd, err := openToAppend(path, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write the history to %q: %w; name a file that you can write in %s, or unset it", path, err, protocol.HistoryVariable)
	}
	return unix.Close(fd)
}

// Append adds records in one write, so that launchers need no lock for it.
func Append(path string, records ...Record) error {
	_, err := appendLines(path, lines(records), 0o666)
	if err != nil {
		return fmt.Errorf("cannot add step %d to the history in %q: %w", records[0].Step, path, err)
	}
	return nil
}

// Local is the path of the history in a state folder. It shares a disk with the ledger, and gives way to that.
type Local string

// Append drops the oldest records if the file outgrows the limit, or its share of the disk.
func (l Local) Append(limit int64, records ...Record) error {
	path, added := string(l), lines(records)
	size, err := appendLines(path, added, 0o600)
	if size/blockBytes != (size-int64(len(added)))/blockBytes || err != nil {
		l.makeRoom(limit)
	}
	if err != nil {
		return fmt.Errorf("cannot add step %d to the history in %q: %w", records[0].Step, path, err)
	}
	return nil
}

// makeRoom ignores failures, since another launcher may have done the same just now.
func (l Local) makeRoom(limit int64) {
	path := string(l)
	var disk unix.Statfs_t
	info, err := os.Stat(path)
	if err != nil || unix.Statfs(path, &disk) != nil {
		return
	}
	free := int64(disk.Bavail) * disk.Bsize
	if disk.Blocks == 0 { // a file system without a size
		free = roomFactor * limit
	}
	if info.Size() <= min(limit, free/roomFactor) {
		return
	}
	_ = os.Rename(path, path+olderSuffix)
	if info.Size() > free {
		_ = os.Remove(path + olderSuffix)
		_ = os.WriteFile(path+olderSuffix, nil, 0o600) // shows that records are missing
	}
}

// Open returns the history's files, oldest first. If records may have been dropped, the job's kept files come first.
func (l Local) Open() (Files, error) {
	paths := []string{string(l) + olderSuffix, string(l)}
	kept, _ := os.Readlink(string(l) + keptSuffix) // only a Slurm job has one
	if _, err := os.Stat(paths[0]); err == nil && kept != "" {
		paths = append([]string{kept + olderSuffix, kept}, paths...)
	}
	return openAll(paths...)
}

// openAll leaves out the files that do not exist.
func openAll(paths ...string) (files Files, err error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			files.Close()
			return nil, unreadable(path, errors.Unwrap(err))
		}
	}
	return files, nil
}

func lines(records []Record) (text []byte) {
	for index := range records {
		text = append(text, records[index].line()...)
	}
	return text
}

func openToAppend(path string, mode uint32) (int, error) {
	return unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, mode)
}

// appendLines returns the file's new size, or -1 for a pipe.
func appendLines(path string, text []byte, mode uint32) (size int64, err error) {
	fd, err := openToAppend(path, mode)
	if err != nil {
		return 0, err
	}
	written, err := unix.Write(fd, text)
	if err == nil && written < len(text) {
		err = unix.ENOSPC
	}
	size, _ = unix.Seek(fd, 0, io.SeekCurrent)
	return size, errors.Join(err, unix.Close(fd))
}
