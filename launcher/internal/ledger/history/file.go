package history

// This file appends records to a file and reads them back.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"glaunch/launcher/internal/protocol"

	"golang.org/x/sys/unix"
)

// maxLine is far above any line that Append writes.
const maxLine = 16 << 20

// Prepare makes sure that Append can write to the file, so that a wrong name is refused before the step runs.
func Prepare(path string) error {
	fd, err := openToAppend(path)
	if err != nil {
		return fmt.Errorf("cannot write the history to %q: %w; name a file that you can write in %s, or unset it", path, err, protocol.HistoryVariable)
	}
	return unix.Close(fd)
}

// Append adds records in one write, so that launchers need no lock for it.
func Append(path string, records ...*Record) error {
	if len(records) == 0 {
		return nil
	}
	var lines []byte
	for _, record := range records {
		lines = append(lines, record.line()...)
	}
	fd, err := openToAppend(path)
	if err == nil {
		err = writeAndClose(fd, lines)
	}
	if err != nil {
		return fmt.Errorf("cannot add step %d to the history in %q: %w", records[0].Step, path, err)
	}
	return nil
}

func openToAppend(path string) (int, error) {
	return unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0o666)
}

func writeAndClose(fd int, line []byte) error {
	written, err := unix.Write(fd, line)
	if err == nil && written < len(line) {
		err = unix.ENOSPC
	}
	return errors.Join(err, unix.Close(fd))
}

// Rotate sets a file aside once it has grown past the limit, in place of the one set aside before.
func Rotate(path string, limit int64) error {
	if info, err := os.Stat(path); err != nil || info.Size() <= limit {
		return nil
	}
	return os.Rename(path, path+".old")
}

// ReadRotated returns the records of a file that Rotate looks after, oldest first. The file need not exist.
func ReadRotated(path string) (all []Record, err error) {
	for _, part := range []string{path + ".old", path} {
		records, err := ReadFile(part)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// ReadFile returns a file's records.
func ReadFile(path string) ([]Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the history in %q: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	records, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the history in %q: %w", path, err)
	}
	return records, nil
}

// Read returns the records of a history, leaving out those that a crash or a full disk cut short.
func Read(input io.Reader) (records []Record, err error) {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		if records, err = appendLine(records, lines.Bytes()); err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
	}
	return records, lines.Err()
}

// appendLine takes a line apart, since a torn record lacks its newline and shares a line with the next.
func appendLine(records []Record, line []byte) ([]Record, error) {
	for index, part := range bytes.Split(line, []byte(opening)) {
		part = bytes.Trim(part, " \t\r\x00\ufeff")
		if index > 0 {
			part = append([]byte(opening), part...)
		}
		if torn(part) {
			continue
		}
		record, err := parse(part)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// torn reports whether a text is a record's beginning and no more.
func torn(text []byte) bool {
	if !bytes.HasPrefix(text, []byte(opening)) {
		return bytes.HasPrefix([]byte(opening), text)
	}
	return !json.Valid(text) && errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(&struct{}{}), io.ErrUnexpectedEOF)
}

func parse(text []byte) (record Record, err error) {
	err = json.Unmarshal(text, &record)
	switch {
	case record.Version == 0 && (err == nil || !bytes.HasPrefix(text, []byte(opening))):
		err = fmt.Errorf("is not a step's record; name a file that glaunch wrote through %s, in UTF-8", protocol.HistoryVariable)
	case record.Version != 0 && record.Version != Version:
		err = fmt.Errorf("has format %d, but this version reads format %d; use the glaunchctl of the same version as the glaunch that wrote it", record.Version, Version)
	case err != nil:
		err = fmt.Errorf("is damaged (%w); remove it", err)
	}
	return record, err
}
