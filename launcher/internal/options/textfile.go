package options

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	maxLineBytes = 1 << 20
	maxFileBytes = 512 << 20
)

// openText opens a file that the user wrote. Its errors leave out the path, which callers have already named.
func openText(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		_ = file.Close()
		return nil, errFileTooLarge
	}
	return file, nil
}

var errFileTooLarge = errors.New("the file is larger than the limit of 512 MiB")

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// eachLine passes on every line, trimmed of spaces and byte order marks, and numbers any error.
func eachLine(input io.Reader, take func(line string) error) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxLineBytes)
	number, size := 1, 0
	for ; lines.Scan(); number++ {
		if size += len(lines.Bytes()) + 1; size > maxFileBytes {
			return errFileTooLarge
		}
		if err := takeLine(lines.Bytes(), take); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of 1 MiB", number)
	}
	return withoutPath(lines.Err())
}

func takeLine(raw []byte, take func(string) error) error {
	line := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
	switch {
	case bytes.IndexByte(raw, 0) >= 0:
		return errors.New("this is a program or UTF-16, not plain text; save the file as UTF-8")
	case strings.Contains(line, "\r"):
		return errors.New("lines end in a bare carriage return; save the file with Unix or Windows line ends")
	}
	return take(line)
}
