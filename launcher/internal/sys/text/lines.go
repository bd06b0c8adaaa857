package text

// This file reads text files as people save them.

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ByteOrderMark is what Windows programs put in front of UTF-8.
const ByteOrderMark = "\ufeff"

// MaxLineBytes is the limit of one line.
const MaxLineBytes = 1 << 20

// SplitLines is a bufio.SplitFunc for lines that end in LF, CRLF or a bare CR.
func SplitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0 || data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// EachLine passes on every line of at most limitMiB of input, trimmed of spaces and byte order marks, and numbers any error.
func EachLine(input io.Reader, limitMiB int, take func(line string) error) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, MaxLineBytes)
	lines.Split(SplitLines)
	number, size := 1, 0
	for ; lines.Scan(); number++ {
		size += len(lines.Bytes()) + 1
		if size > limitMiB<<20 {
			return fmt.Errorf("the file is larger than the limit of %d MiB", limitMiB)
		}
		if bytes.IndexByte(lines.Bytes(), 0) >= 0 {
			return fmt.Errorf("line %d: this is a program or UTF-16, not plain text; save the file as UTF-8", number)
		}
		if err := take(strings.TrimSpace(strings.TrimPrefix(lines.Text(), ByteOrderMark))); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of 1 MiB", number)
	}
	return WithoutPath(lines.Err())
}
