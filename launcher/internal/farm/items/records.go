// Splitting a table's lines into cells.

package items

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

// record is a line of a table, or several if a quoted cell has line breaks.
type record struct {
	line   int
	start  string   // its first line as it stands, trimmed
	cells  []string // trimmed; valid until the next record is read
	filled []string // cells without the empty ones with which a spreadsheet pads a row
}

// records hands encoding/csv one line at a time, so that a remark need not be CSV.
type records struct {
	lines   *bufio.Reader
	csv     *csv.Reader
	count   int // of the lines read
	pending string
}

func newRecords(reader io.Reader, separator rune) *records {
	r := &records{lines: bufio.NewReader(reader)}
	r.csv = csv.NewReader(r)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = separator, -1, true
	r.csv.LazyQuotes, r.csv.TrimLeadingSpace = true, separator != '\t'
	return r
}

// Read gives encoding/csv no more than a line.
func (r *records) Read(buffer []byte) (int, error) {
	if r.pending == "" {
		if err := r.readLine(); err != nil {
			return 0, err
		}
	}
	count := copy(buffer, r.pending)
	r.pending = r.pending[count:]
	return count, nil
}

func (r *records) readLine() (err error) {
	r.count++
	r.pending, err = r.lines.ReadString('\n') // the copy's last line has an end too
	return err
}

// next skips blank lines, and those for which skip is true. It returns io.EOF at the end.
func (r *records) next(skip func(line string) bool) (found record, err error) {
	for found.start == "" || skip(found.start) {
		if err := r.readLine(); err != nil {
			return record{}, err
		}
		found.line, found.start = r.count, strings.TrimSpace(r.pending)
	}
	found.cells, err = r.csv.Read()
	for index, cell := range found.cells {
		found.cells[index] = strings.TrimSpace(cell)
		if found.cells[index] != "" {
			found.filled = found.cells[:index+1]
		}
	}
	return found, err
}

// splitLine reads one line by itself, so that a quote which opens a title cannot swallow the lines below.
func splitLine(line string, separator rune) record {
	found, _ := newRecords(strings.NewReader(line+"\n"), separator).next(func(string) bool { return false })
	return found
}

// checkQuotes finds a quoted cell that does not end, which would swallow the rows after it. A quote inside a plain cell is only text.
func (l *layout) checkQuotes(reader io.Reader) error {
	rows := l.belowHeader(reader)
	rows.csv.LazyQuotes = false
	for {
		row, err := rows.next(l.isRemark)
		switch {
		case errors.Is(err, csv.ErrQuote):
			return fmt.Errorf(`line %d: a cell that starts with a quote must end with one; write "" for a quote inside it`, row.line)
		case err != nil && !errors.Is(err, csv.ErrBareQuote), l.inSection && isSection(row):
			return nil // the end; items reports any other error
		}
	}
}
