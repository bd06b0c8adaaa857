// Reading a CSV or TSV file as a spreadsheet saves it.

package items

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"glaunch/launcher/internal/sys/text"
)

const headerSearch = 1000 // rows

// layout is how a table's file is to be read.
type layout struct {
	separator rune
	line      int      // of the header
	names     []string // its cells, up to the last that is not empty
	used      []int    // the positions of the columns that the command line names and the header has
	missing   []string // the other columns that it names
}

// findLayout takes for the header the first row that has the columns, under any separator.
func findLayout(open func() io.Reader, columns []string) (best layout, err error) {
	for _, separator := range [...]rune{',', ';', '\t', '|'} {
		if found := findHeader(open(), separator, columns); found.line > 0 && (best.line == 0 || found.beats(best)) {
			best = found
		}
	}
	switch {
	case best.line == 0:
		return best, errors.New("it is empty; its first row must name the columns")
	case len(best.missing) > 0:
		return best, best.unknownColumn()
	}
	for index, position := range best.used {
		if twin := position + 1 + findColumn(best.names[position+1:], columns[index]); twin > position && best.areAlike(position, twin, columns[index]) {
			return best, fmt.Errorf("line %d: columns %d and %d are both {%s}; rename one", best.line, position+1, twin+1, text.Printable(columns[index]))
		}
	}
	return best, best.checkQuotes(open())
}

// areAlike tells whether a name fits two columns equally well.
func (l *layout) areAlike(first, second int, name string) bool {
	return (l.names[first] == name) == (l.names[second] == name)
}

func findHeader(reader io.Reader, separator rune, columns []string) (best layout) {
	rows := newCSVReader(reader, separator)
	rows.LazyQuotes = false // or a quote that opens a title would swallow the header
	for range headerSearch {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		found := layout{separator: separator, names: slices.Clone(trimCells(cells))}
		if err != nil || len(found.names) == 0 {
			continue
		}
		found.line, _ = rows.FieldPos(0)
		for _, name := range columns {
			if position := findColumn(found.names, name); position >= 0 {
				found.used = append(found.used, position)
			} else {
				found.missing = append(found.missing, name)
			}
		}
		if len(found.missing) == 0 {
			return found
		}
		if best.line == 0 || found.beats(best) {
			best = found
		}
	}
	return best
}

// beats prefers the row with more of the columns. Of two that have all it takes the earlier, and otherwise the wider.
func (l *layout) beats(other layout) bool {
	earlier, wider := other.line-l.line, len(l.names)-len(other.names)
	if len(l.missing) > 0 {
		return cmp.Or(len(l.used)-len(other.used), wider, earlier) > 0
	}
	return cmp.Or(len(l.used)-len(other.used), earlier, wider) > 0
}

func (l *layout) unknownColumn() error {
	const mostShown = 20
	names := text.Printable(strings.Join(l.names[:min(len(l.names), mostShown)], ", "))
	return fmt.Errorf("there is no column {%.100s}; line %d has %.500s. A column can be cut with :base, :stem or :dir, and {{ and }} stand for braces",
		text.Printable(l.missing[0]), l.line, names)
}

func newCSVReader(reader io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(reader)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.LazyQuotes, rows.TrimLeadingSpace = true, separator != '\t'
	return rows
}

// checkQuotes finds a quoted cell that does not end, which would swallow the rows after it. A quote inside a plain cell is only text.
func (l *layout) checkQuotes(reader io.Reader) error {
	rows := newCSVReader(below(reader, l.line-1), l.separator)
	rows.LazyQuotes = false
	for {
		_, err := rows.Read()
		if bad, found := errors.AsType[*csv.ParseError](err); found && errors.Is(err, csv.ErrQuote) {
			return fmt.Errorf(`line %d: a cell that starts with a quote must end with one; write "" for a quote inside it`, l.line-1+bad.StartLine)
		} else if !found && err != nil {
			return nil // the end; rows reports any other error
		}
	}
}

// findColumn prefers the exact name, so that columns n and N can both be used.
func findColumn(names []string, name string) int {
	name = strings.TrimSpace(name)
	if name == "" {
		return -1
	}
	if position := slices.Index(names, name); position >= 0 {
		return position
	}
	name = foldName(name)
	return slices.IndexFunc(names, func(other string) bool { return other != "" && foldName(other) == name })
}

// foldName makes "Learning Rate" and learning_rate the same.
func foldName(name string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsSpace(char) || char == '_' || char == '-' {
			return -1
		}
		return unicode.ToLower(char)
	}, name)
}

// trimCells drops the space around each cell, and the empty cells with which a spreadsheet pads a row.
func trimCells(cells []string) []string {
	filled := 0
	for index := range cells {
		cells[index] = strings.TrimSpace(cells[index])
		if cells[index] != "" {
			filled = index + 1
		}
	}
	return cells[:filled]
}

// rows yields the rows below the header that are not empty. The header may be repeated, as it is in joined files.
func (l *layout) rows(reader io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		rows, order := newCSVReader(below(reader, l.line-1), l.separator), l.columnOrder()
		for {
			cells, err := rows.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Item{}, err)
				}
				return
			}
			line, _ := rows.FieldPos(0)
			if filled := trimCells(cells); len(filled) > 0 && !slices.Equal(filled, l.names) && !yield(l.item(cells, l.line-1+line, order)) {
				return
			}
		}
	}
}

// below skips the lines of a title, which need not be CSV.
func below(reader io.Reader, lines int) io.Reader {
	buffered := bufio.NewReader(reader)
	for range lines {
		_, _ = buffered.ReadBytes('\n') // an error comes again with the next read
	}
	return buffered
}

func (l *layout) item(cells []string, line int, order []column) (Item, error) {
	if count := max(len(trimCells(cells)), min(len(cells), len(l.names))); count != len(l.names) {
		return Item{}, fmt.Errorf("line %d has %s, but the header on line %d has %d; give every row the same cells, and put quotes around one that holds a %q",
			line, text.Count(count, "cell"), l.line, len(l.names), l.separator)
	}
	item := Item{Row: line, Line: content(cells, order), Values: make([]string, len(l.used))}
	for index, position := range l.used {
		item.Values[index] = cells[position]
		if len(cells[position]) > maxLine {
			return Item{}, fmt.Errorf("line %d has a cell of more than the %d bytes that an argument can hold", line, maxLine)
		}
	}
	return item, nil
}

type column struct {
	position int
	name     string // folded
}

func (l *layout) columnOrder() (order []column) {
	for position, name := range l.names {
		order = append(order, column{position, foldName(name)})
	}
	slices.SortStableFunc(order, func(a, b column) int { return strings.Compare(a.name, b.name) })
	return order
}

// content reads `lr=0.1 name="run 1"`. It is the same however the table was saved, and in whatever order its columns stand.
func content(cells []string, order []column) string {
	var pairs []byte
	for _, column := range order {
		cell := cells[column.position]
		if cell == "" {
			continue
		}
		if strings.ContainsAny(cell, " \"\n") {
			cell = strconv.Quote(cell)
		}
		pairs = append(append(append(append(pairs, ' '), column.name...), '='), cell...)
	}
	return string(pairs[1:])
}

// Doubt tells what a spreadsheet may have put into a row that the command is not meant to get.
func (l *List) Doubt(item Item) string {
	for _, cell := range item.Values {
		if l.layout.separator != ',' && hasDecimalComma(cell) {
			return fmt.Sprintf("has %s, which the command gets with its comma; if that is a fraction, save the table with decimal points", text.Printable(cell))
		}
	}
	if item.Row > 0 && strings.Contains(item.Line+" ", "=Total ") {
		return "looks like a row of totals, and runs as an item"
	}
	return ""
}

func hasDecimalComma(cell string) bool {
	isNumber := func(digits string) bool { return digits != "" && strings.Trim(digits, "0123456789") == "" }
	whole, fraction, found := strings.Cut(strings.TrimPrefix(cell, "-"), ",")
	fraction, _, _ = strings.Cut(strings.ToLower(fraction), "e")
	return found && isNumber(whole) && isNumber(fraction)
}

// FirstColumn names a table's first column.
func (l *List) FirstColumn() string {
	return text.Printable(l.layout.names[slices.IndexFunc(l.layout.names, func(name string) bool { return name != "" })])
}
