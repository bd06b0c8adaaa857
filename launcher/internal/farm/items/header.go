// Finding a table's separator and header.

package items

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"glaunch/launcher/internal/sys/text"
)

const headerSearch = 1000 // lines

var errNoColumn = errors.New("a column is missing")

// layout is how a table's file is to be read.
type layout struct {
	separator  rune
	literal    bool
	keepsCells bool
	inSection  bool // the header follows a line such as [Data], so the table ends at the next
	header
}

// header is a row of names, matched with the command line's marks.
type header struct {
	line      int
	quoted    bool
	commented bool     // it starts with #, as numpy's does
	names     []string // up to the last that is not empty
	marks     []string
	used      []use    // one for each mark that it has a column for
	missing   []string // the other marks
}

// use is what a mark takes from a row.
type use struct {
	position    int
	column, cut string // as the mark spells them
}

// findLayout takes for the header the first row that has the columns. Spaces separate cells only if nothing else will do.
func findLayout(open func() io.Reader, marks []string, literal bool) (best layout, err error) {
	var top []string
	for line, err := range lines(open()) {
		if err != nil {
			return best, err
		}
		if len(top) == headerSearch {
			break
		}
		top = append(top, string(line))
	}
	for _, separator := range [...]rune{',', ';', '\t', '|', ' '} {
		if separator == ' ' && len(best.missing) == 0 {
			break
		}
		found := layout{separator: separator, literal: literal, header: findHeader(top, separator, marks)}
		if found.beats(best.header) && (separator != ' ' || len(found.used) > len(best.used)) {
			best = found
		}
	}
	switch {
	case best.line == 0:
		return best, errors.New("it is empty; its first row must name the columns")
	case len(best.missing) > 0:
		return best, errNoColumn
	}
	return best, cmp.Or(best.checkTwins(), best.checkAbove(top[:best.line-1]), best.checkQuotes(open()))
}

func findHeader(top []string, separator rune, marks []string) (best header) {
	for index, line := range top {
		row := splitLine(line, separator)
		row.line = index + 1
		if len(row.filled) == 0 || isSeparatorHint(row) {
			continue
		}
		found := readHeader(row, marks)
		if len(found.missing) == 0 && !found.commented {
			return found
		}
		if found.beats(best) {
			best = found
		}
	}
	return best
}

// isSeparatorHint finds Excel's "sep=;".
func isSeparatorHint(row record) bool { return row.line == 1 && strings.HasPrefix(row.start, "sep=") }

func readHeader(row record, marks []string) header {
	h := header{line: row.line, quoted: row.start[0] == '"', commented: row.start[0] == '#', names: slices.Clone(row.filled), marks: marks}
	if h.commented && !slices.Contains(marks, h.names[0]) {
		h.names[0] = strings.TrimLeft(h.names[0], "# \t")
		if h.names[0] == "" && isRemark(row.start) && !strings.Contains(row.start, "\t") { // "# a b", split at its spaces
			h.names = h.names[1:]
		}
	}
	for _, mark := range marks {
		found := use{findColumn(h.names, mark), mark, ""} // a column such as "No." comes before a cut
		if found.position < 0 {
			found.column, found.cut = splitCut(mark)
			found.position = findColumn(h.names, found.column)
		}
		if found.position < 0 {
			h.missing = append(h.missing, mark)
		} else {
			h.used = append(h.used, found)
		}
	}
	return h
}

// beats prefers the row with more of the columns, and then one that is no remark.
// Of two that have all it takes the earlier, and otherwise the wider.
func (h *header) beats(other header) bool {
	switch {
	case h.line == 0 || other.line == 0:
		return h.line > 0
	case len(h.used) != len(other.used):
		return len(h.used) > len(other.used)
	case h.commented != other.commented:
		return other.commented
	}
	earlier, wider := other.line-h.line, len(h.names)-len(other.names)
	if len(h.missing) > 0 {
		return cmp.Or(wider, earlier) > 0
	}
	return cmp.Or(earlier, wider) > 0
}

// unknownColumn lists a private table's row only if some of its cells are known to be names. Otherwise they may be data.
func (h *header) unknownColumn(mode fs.FileMode) error {
	const mostShown = 20
	has := ""
	if len(h.used) > 0 || mode&0o004 != 0 {
		has = fmt.Sprintf("; line %d has %.500s", h.line, text.Printable(strings.Join(h.names[:min(len(h.names), mostShown)], ", ")))
	}
	return fmt.Errorf("there is no column {%.100s}%s. A row above the data must name the columns. A column can be cut with :base, :stem or :dir, and {{ and }} stand for braces",
		text.Printable(h.missing[0]), has)
}

// checkTwins refuses a mark that fits two columns equally well.
func (h *header) checkTwins() error {
	for _, used := range h.used {
		first := used.position
		twin := first + 1 + findColumn(h.names[first+1:], used.column)
		if twin > first && (h.names[first] == used.column) == (h.names[twin] == used.column) {
			return fmt.Errorf("line %d: columns %d and %d are both {%s}; rename one", h.line, first+1, twin+1, text.Printable(used.column))
		}
	}
	return nil
}

// checkAbove passes over titles, remarks and earlier sections, but not a line that has the form of a row.
func (l *layout) checkAbove(above []string) error {
	for index, line := range slices.Backward(above) {
		row := splitLine(line, l.separator)
		row.line = index + 1
		filled := len(slices.DeleteFunc(slices.Clone(row.filled), func(cell string) bool { return cell == "" }))
		switch {
		case isSection(row):
			l.inSection = true
			return nil
		case filled == 0 || isSeparatorHint(row) || strings.HasPrefix(row.filled[0], "#"):
		case len(row.filled) == len(l.names), len(row.cells) == len(l.names) && filled > 1 && hasEvery(row, l.used):
			return fmt.Errorf(`line %d looks like a row, but stands above the header on line %d; move the header to the top, or write "# " before a title`, row.line, l.line)
		}
	}
	return nil
}

func hasEvery(row record, used []use) bool {
	return !slices.ContainsFunc(used, func(u use) bool { return row.cells[u.position] == "" })
}

// isSection finds a sample sheet's "[Data],,".
func isSection(row record) bool {
	if len(row.filled) != 1 {
		return false
	}
	name := row.filled[0]
	return len(name) > 2 && name[0] == '[' && unicode.IsLetter(rune(name[1])) && name[len(name)-1] == ']'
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
