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
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
		l.layout, err = findLayout(l.copied.Reader, l.marks.Columns, l.Literal)
	}
	if errors.Is(err, errNoColumn) {
		return l.layout.unknownColumn(l.info.Mode())
	}
	return err
}

// copy makes every line end in LF, which is the only end that encoding/csv knows beside CRLF.
func (l *List) copy() error {
	l.copied = &streams.Spool{Limit: copyMemory}
	buffer := bufio.NewWriterSize(l.copied, 64<<10)
	for line, err := range lines(transform.NewReader(l.file, unicode.BOMOverride(transform.Nop))) {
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
	known := identities{}
	for item, err := range l.entries() {
		if err != nil {
			return 0, l.fault(err)
		}
		known.next(item.Line)
	}
	for item, err := range now.entries() {
		if err != nil {
			return 0, l.fault(err)
		}
		if id := Hash(item.Line); known[id] > 0 {
			known[id]--
		} else {
			count++
		}
	}
	return count, nil
}

// All yields the items of all shards. An error is the last thing yielded. Unless the list is streamed, it can be gone through again.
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
			if !yield(item, nil) {
				return
			}
		}
	}
}

// Identified is All with the items' IDs, which take memory for each item.
func (l *List) Identified() iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		seen := identities{}
		for item, err := range l.All() {
			item.ID = seen.next(item.Line)
			if !yield(item, err) {
				return
			}
		}
	}
}

func (l *List) entries() iter.Seq2[Item, error] {
	switch {
	case l.Table:
		return l.layout.items(l.copied.Reader())
	case l.copied != nil:
		return l.listed(l.copied.Reader())
	}
	return l.listed(l.file)
}

// listed yields a list's lines without the space around them, but for blank lines and remarks.
func (l *List) listed(reader io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		number := 0
		for raw, err := range lines(reader) {
			number++
			line := string(raw)
			if err == nil && !l.Literal {
				line = strings.TrimSpace(line)
				if isRemark(line) {
					continue
				}
				err = refuseHash(line, number)
			}
			if (line != "" || err != nil) && !yield(Item{Line: line}, err) {
				return
			}
		}
	}
}

// isRemark reports whether a trimmed line is a remark beyond doubt: "# text", "## text" or a rule such as "#----".
func isRemark(line string) bool {
	rest := strings.TrimLeft(line, "#")
	return rest != line && (strings.Trim(rest, "#-=*_~,;") == "" || rest[0] == ' ' || rest[0] == '\t')
}

// refuseHash refuses what may be an item, an item that is commented out, or another tool's directive. It does not quote a row's cells.
func refuseHash(line string, number int) error {
	if !strings.HasPrefix(line, "#") {
		return nil
	}
	return fmt.Errorf(`line %d starts with # and no space, so it could be an item, a remark or another tool's directive; write "# " before a remark, or add --literal to run the line`, number)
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
		err = errors.New("it holds a NUL byte, as a workbook, UTF-16 text in a pipe and the output of find -print0 do; give plain UTF-8 text, one item a line")
	case len(seen) > maxLine:
		err = fmt.Errorf("it is longer than the %d bytes that an argument can hold; put the data in a file and list the file's name", maxLine)
	}
	return advance, line, err
}
