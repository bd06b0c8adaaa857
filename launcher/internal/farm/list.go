// Reading the list, a line at a time.

package farm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

const (
	maxLine       = 128<<10 - 1 // the longest argument that the kernel passes on
	byteOrderMark = "\ufeff"
)

type list struct {
	name   string
	reader io.Reader
	close  func()
	total  int // unknownTotal for a pipe
}

// CheckList finds what Run would refuse in a list, but leaves a pipe unread.
func CheckList(path string) error {
	if info, err := os.Stat(path); path == "-" || (err == nil && info.Mode()&os.ModeNamedPipe != 0) {
		return nil
	}
	l, err := openList(path, nil)
	if err == nil {
		l.close()
	}
	return err
}

// openList checks and counts a regular file, so that a bad line is found before any item runs.
func openList(path string, stdin io.Reader) (*list, error) {
	l := &list{name: "standard input", reader: stdin, close: func() {}, total: unknownTotal}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the --each list %q: %w", path, errors.Unwrap(err))
		}
		l.name, l.reader, l.close = fmt.Sprintf("%q", path), file, func() { _ = file.Close() }
	}
	if err := l.survey(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *list) survey() error {
	file, ok := l.reader.(*os.File)
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil //nolint:nilerr // a pipe or a terminal can be read only once
	}
	l.total = 0
	for item, err := range l.items() {
		if err != nil {
			return err
		}
		l.total = item.Number
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

// items yields the lines that are not blank, without the space around them. An error is the last thing yielded.
func (l *list) items() iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		scanner, line, number := newLineScanner(l.reader), 1, 0
		for ; scanner.Scan(); line++ {
			if text := trim(scanner.Bytes()); len(text) > 0 {
				if number++; !yield(Item{number, string(text)}, nil) {
					return
				}
			}
		}
		if err := scanner.Err(); err != nil {
			yield(Item{}, fmt.Errorf("cannot read line %d of the --each list %s: %w", line, l.name, err))
		}
	}
}

func trim(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}

// newLineScanner ends lines at LF, CRLF or CR, and fails at one that cannot be an argument.
func newLineScanner(reader io.Reader) *bufio.Scanner {
	scanner, afterCR := bufio.NewScanner(reader), false
	scanner.Buffer(make([]byte, 16<<10), 2*maxLine)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		line := data[start:]
		end := bytes.IndexAny(line, "\r\n")
		if end >= 0 {
			line = line[:end]
		}
		if err := checkLine(line); err != nil || end < 0 && (!atEOF || len(line) == 0) {
			return 0, nil, err
		}
		afterCR = end >= 0 && data[start+end] == '\r'
		return min(start+len(line)+1, len(data)), line, nil
	})
	return scanner
}

func checkLine(line []byte) error {
	switch {
	case bytes.HasPrefix(line, []byte("\xff\xfe")), bytes.HasPrefix(line, []byte("\xfe\xff")):
		return errors.New("it is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8")
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("it holds a NUL byte, as UTF-16 text and the output of find -print0 do; give plain text, one item a line")
	case len(line) > maxLine:
		return fmt.Errorf("it is longer than the %d bytes that an argument can hold; put the data in a file and list the file's name", maxLine)
	}
	return nil
}
