// Reading the items. A file is copied first, so that what was checked is what runs.

package items

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
)

const (
	maxLine    = 128<<10 - 1 // the longest argument that the kernel passes on
	copyMemory = 4 << 20
)

var errChanging = errors.New("it changed while it was read; wait until it is complete")

// List is the source of a farm's items.
type List struct {
	options.Farm
	marks  *Marks
	file   *os.File
	info   os.FileInfo
	copied *streams.Spool // nil for a list that is read as it comes
	layout layout         // of a table
}

// OpenList blocks on a FIFO that has no writer, and on a table that has not reached its end.
func OpenList(given options.Farm, marks *Marks, stdin *os.File) (*List, error) {
	l := &List{Farm: given, marks: marks, file: stdin}
	if err := l.open(); err != nil {
		l.Close()
		return nil, l.fault(err)
	}
	return l, nil
}

func (l *List) open() (err error) {
	if l.List != "-" {
		if l.file, err = os.Open(l.List); err != nil {
			return err
		}
	}
	l.info, err = l.file.Stat()
	if err != nil || !l.info.Mode().IsRegular() && !l.info.IsDir() && !l.Table {
		return err
	}
	if err := l.copy(); err != nil {
		return err
	}
	if l.Changed() {
		return errChanging
	}
	if l.Table {
		l.layout, err = findLayout(l.copied.Reader, l.marks.Columns)
	}
	return err
}

// copy makes every line end in LF, which is the only end that encoding/csv knows beside CRLF.
func (l *List) copy() error {
	l.copied = &streams.Spool{Limit: copyMemory}
	buffer := bufio.NewWriterSize(l.copied, 64<<10)
	for line, err := range lines(l.file) {
		if err != nil {
			return err
		}
		_, _ = buffer.Write(line) // a failure lasts until the next call
		if err := buffer.WriteByte('\n'); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

func (l *List) Close() {
	if l.List != "-" {
		_ = l.file.Close()
	}
	if l.copied != nil {
		l.copied.Reset()
	}
}

// Streamed reports whether the list comes from a pipe, and so can be read only once.
func (l *List) Streamed() bool { return l.copied == nil }

// Info describes the list's file as it was when opened.
func (l *List) Info() os.FileInfo { return l.info }

// Name is what messages call the list.
func (l *List) Name() string {
	kind := "the --each list"
	if l.Table {
		kind = "the table"
	}
	if l.List == "-" {
		return kind + " on standard input"
	}
	return fmt.Sprintf("%s %q", kind, l.List)
}

func (l *List) fault(err error) error {
	return fmt.Errorf("cannot use %s: %w", l.Name(), text.WithoutPath(err))
}

// Changed tells whether the file has been written to or replaced since it was opened.
func (l *List) Changed() bool {
	now, err := l.file.Stat()
	if l.List != "-" {
		now, err = os.Stat(l.List)
	}
	return err == nil && l.info.Mode().IsRegular() && (now.Size() != l.info.Size() || !now.ModTime().Equal(l.info.ModTime()))
}

// CountNew reads the file again, and counts the items that the copy lacks.
func (l *List) CountNew() (count int, err error) {
	if l.List == "-" {
		return 0, nil
	}
	now, err := OpenList(l.Farm, l.marks, nil)
	if err != nil {
		return 0, err
	}
	defer now.Close()
	known := NewSet(l.marks.Numbered)
	for item, err := range l.All() {
		if err != nil {
			return 0, err
		}
		known.Add(item)
	}
	for item, err := range now.All() {
		if err != nil {
			return 0, err
		}
		if !known.Take(item) {
			count++
		}
	}
	return count, nil
}

// All yields the shard's items. An error is the last thing yielded. A copied list can be gone through again.
func (l *List) All() iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		number := 0
		for item, err := range l.entries() {
			if err != nil {
				yield(Item{}, l.fault(err))
				return
			}
			number++
			item.Number = number
			if (number-1)%max(l.Shard.Count, 1) == l.Shard.Index && !yield(item, nil) {
				return
			}
		}
	}
}

func (l *List) entries() iter.Seq2[Item, error] {
	switch {
	case l.Table:
		return l.layout.rows(l.copied.Reader())
	case l.copied != nil:
		return filledLines(l.copied.Reader())
	}
	return filledLines(l.file)
}

// filledLines yields the lines that are not blank, without the space around them.
func filledLines(reader io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for line, err := range lines(reader) {
			line = bytes.TrimSpace(line)
			if (len(line) > 0 || err != nil) && !yield(Item{Line: string(line)}, err) {
				return
			}
		}
	}
}

// lines fails at a line that cannot be an argument. It trims nothing but a byte order mark, since a table's tabs count.
func lines(reader io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner, number := bufio.NewScanner(reader), 1
		scanner.Buffer(nil, 2*maxLine)
		scanner.Split(splitArguments)
		for ; scanner.Scan(); number++ {
			if !yield(bytes.TrimPrefix(scanner.Bytes(), []byte(text.ByteOrderMark)), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(nil, fmt.Errorf("line %d: %w", number, text.WithoutPath(err)))
		}
	}
}

func splitArguments(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, _ = text.SplitLines(data, atEOF)
	seen := line
	if advance == 0 {
		seen = bytes.TrimSuffix(data, []byte("\r"))
	}
	switch {
	case bytes.IndexByte(seen, 0) >= 0:
		err = errors.New("it holds a NUL byte, as UTF-16 text, a workbook and the output of find -print0 do; give plain UTF-8 text, one item a line")
	case len(seen) > maxLine:
		err = fmt.Errorf("it is longer than the %d bytes that an argument can hold; put the data in a file and list the file's name", maxLine)
	}
	return advance, line, err
}
