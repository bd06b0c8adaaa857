// Reading the rows below a table's header, as spreadsheets, R and pandas save them.

package items

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

func (l *layout) isRemark(line string) bool { return !l.literal && isRemark(line) }

// belowHeader skips a title too, which need not be CSV.
func (l *layout) belowHeader(reader io.Reader) *records {
	rows := newRecords(reader, l.separator)
	for range l.line {
		_ = rows.readLine() // an error comes again with the next read
	}
	return rows
}

// table is a pass over the rows. Joined files repeat the header, perhaps with its columns in another order.
type table struct {
	layout
	order      []column
	firstOrder []column // of the first header
	started    bool     // a row has been read under this header
	rowNames   bool     // each row starts with a name for which the header has no cell, as R's write.table leaves it
}

func (l *layout) items(reader io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		t, rows := table{layout: *l, order: l.columnOrder(), firstOrder: l.columnOrder()}, l.belowHeader(reader)
		for {
			row, err := rows.next(l.isRemark)
			switch {
			case errors.Is(err, io.EOF), l.inSection && isSection(row):
				return
			case err != nil:
				yield(Item{}, err)
				return
			case len(row.filled) == 0, len(row.filled) == 1 && len(t.names) > 1 && l.isRemark(row.filled[0]): // which a spreadsheet has quoted
			case t.isHeader(row):
				err = t.follow(row)
			default:
				if !yield(t.item(row)) {
					return
				}
			}
			if err != nil {
				yield(Item{}, err)
				return
			}
		}
	}
}

// isHeader reports whether a row has the names of all the columns that are used, and with --literal of all the others.
func (t *table) isHeader(row record) bool {
	if t.literal || len(t.used) == 0 {
		return slices.Equal(row.filled, t.names)
	}
	return !slices.ContainsFunc(t.used, func(u use) bool {
		return !slices.ContainsFunc(row.filled, func(cell string) bool {
			return strings.EqualFold(strings.TrimPrefix(cell, "#"), t.names[u.position]) || strings.EqualFold(cell, u.column)
		})
	})
}

func (t *table) follow(row record) error {
	next := readHeader(row, t.marks)
	order := next.columnOrder()
	if len(next.missing) > 0 || !slices.EqualFunc(order, t.order, func(a, b column) bool { return a.name == b.name }) {
		return fmt.Errorf("line %d looks like a header, with other columns than that on line %d; run the tables one by one, or add --literal if it is a row", row.line, t.line)
	}
	t.header, t.order, t.started = next, order, false
	return nil
}

func (t *table) item(row record) (Item, error) {
	if !t.started {
		// With commas and no quotes, the extra cell may as well be half of a decimal number.
		byR := t.quoted && row.start[0] == '"' || t.separator != ',' && row.cells[0] == "1"
		t.started, t.rowNames = true, byR && len(row.filled) == len(t.names)+1
	}
	if err := t.refuseHash(row); err != nil {
		return Item{}, err
	}
	if t.rowNames {
		row.cells, row.filled = row.cells[1:], row.filled[1:]
	}
	if count := max(len(row.filled), min(len(row.cells), len(t.names))); count != len(t.names) || len(row.filled) == 0 {
		return Item{}, fmt.Errorf("line %d has %s, but the header on line %d has %d; give every row the same cells, and put quotes around one that holds a %q",
			row.line, text.Count(count, "cell"), t.line, len(t.names), t.separator)
	}
	item := Item{Row: row.line, Values: make([]string, len(t.used))}
	item.Line, item.Named = content(row.cells, t.order)
	for index, used := range t.used {
		item.Values[index] = cutPath(row.cells[used.position], used.cut)
		if len(item.Values[index]) > maxLine {
			return Item{}, fmt.Errorf("line %d has a cell of more than the %d bytes that an argument can hold", row.line, maxLine)
		}
	}
	if t.keepsCells {
		item.Cells = make([]string, len(t.order))
		for index, column := range t.order {
			item.Cells[t.firstOrder[index].position] = row.cells[column.position]
		}
	}
	return item, t.refuseDoubtful(row)
}

func (t *table) refuseHash(row record) error {
	if t.literal {
		return nil
	}
	return refuseHash(row.start, row.line)
}

// refuseDoubtful refuses what a spreadsheet may have put into a row that the command is not meant to get.
func (t *table) refuseDoubtful(row record) error {
	switch first := slices.IndexFunc(row.filled, func(cell string) bool { return cell != "" }); {
	case t.literal:
		return nil
	case isTotal(row.filled[first]):
		return fmt.Errorf("line %d looks like a row of totals; delete it, or add --literal to run it", row.line)
	case len(t.names) > 1 && !slices.ContainsFunc(row.filled, isData) && !isSection(row):
		return fmt.Errorf("line %d looks like a rule or a row of units; delete it, or add --literal to run it", row.line)
	case len(t.names) > 1 && isSection(row):
		return fmt.Errorf("line %d looks like the start of a section; delete it and what follows, or add --literal to run it", row.line)
	}
	for _, used := range t.used {
		if cell := row.cells[used.position]; isNumberWithComma(cell) {
			return fmt.Errorf("line %d has %s for {%s}, which most programs misread; save the table with decimal points and no thousands separators, or add --literal to pass it on",
				row.line, cell, text.Printable(used.column))
		}
	}
	return nil
}

// isData is false for an empty cell, a rule such as ":---", and a unit such as "(s)" or "[kg]".
func isData(cell string) bool {
	unit := strings.Trim(cell, "([])")
	return strings.Trim(cell, "-=:+") != "" && (len(unit) != len(cell)-2 || strings.ContainsAny(unit, "0123456789,([])"))
}

// isTotal knows the labels that spreadsheets give to sums. A lower-case "sum" is more likely a parameter.
func isTotal(cell string) bool {
	cell = strings.TrimRight(cell, ": ")
	if len(cell) < 3 {
		return false
	}
	return slices.ContainsFunc([]string{"total", "totals", "subtotal", "grand total", "gesamt", "gesamtergebnis", "summe"},
		func(label string) bool { return strings.EqualFold(cell, label) }) || cell == "Sum" || cell == "SUM" || strings.HasSuffix(cell, " Total")
}

// isNumberWithComma finds 0,5 and 1,5E-03, 1.234,5 and 1,234.5, but not a list such as 1,2,3.
func isNumberWithComma(cell string) bool {
	if !strings.Contains(cell, ",") {
		return false
	}
	number, exponent, _ := strings.Cut(strings.ToLower(strings.Trim(cell, "+-% ")), "e")
	groups := strings.FieldsFunc(number, func(char rune) bool { return strings.ContainsRune(",. \u00a0\u202f", char) })
	if len(groups) < 2 || !isDigits(strings.Join(groups, "")+strings.TrimLeft(exponent, "+-")) || strings.Contains(number, ", ") {
		return false
	}
	return !slices.ContainsFunc(groups[1:len(groups)-1], func(thousands string) bool { return len(thousands) != 3 })
}

type column struct {
	position int
	name     string // folded, unless that would make it another column's
	used     bool
}

func (h *header) columnOrder() (order []column) {
	alike := map[string]int{}
	for _, name := range h.names {
		alike[foldName(name)]++
	}
	for position, name := range h.names {
		if alike[foldName(name)] == 1 {
			name = foldName(name)
		}
		order = append(order, column{position, name, slices.ContainsFunc(h.used, func(u use) bool { return u.position == position })})
	}
	slices.SortStableFunc(order, func(a, b column) int { return strings.Compare(a.name, b.name) })
	return order
}

// content reads `lr=0.1 name="run 1"`. It is the same however the table was saved, and in whatever order its columns stand.
func content(cells []string, order []column) (all, used string) {
	var pairs, usedPairs []byte
	for _, column := range order {
		cell := cells[column.position]
		if cell == "" {
			continue
		}
		if strings.ContainsAny(cell, " \"\n") {
			cell = strconv.Quote(cell)
		}
		start := len(pairs)
		pairs = append(append(append(append(pairs, ' '), column.name...), '='), cell...)
		if column.used {
			usedPairs = append(usedPairs, pairs[start:]...)
		}
	}
	return string(pairs[1:]), strings.TrimPrefix(string(usedPairs), " ")
}

// Header gives a table's column names, as its first header has them.
func (l *List) Header() []string { return l.layout.names }

// KeepCells gives the items their Cells, in the order of Header.
func (l *List) KeepCells() { l.layout.keepsCells = true }
