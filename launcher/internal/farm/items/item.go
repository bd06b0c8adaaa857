// Package items reads a farm's lists and tables, puts their items into command lines, and keeps the job log.
package items

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Item is one line of a list, or one row of a table.
type Item struct {
	Number int      // from 1; blank lines do not count
	Line   string   // of a row: its cells with their columns' names
	Row    int      // where a row starts in its file
	Values []string // a row's cells, in the order of Marks.Columns
}

// Label names the item in a message, with control characters escaped.
func (item Item) Label() string {
	const longest = 200
	quoted := strconv.Quote(item.Line[:min(len(item.Line), longest)])
	if len(item.Line) > longest {
		quoted += "..."
	}
	if item.Row > 0 {
		return fmt.Sprintf("item %d (line %d: %s)", item.Number, item.Row, quoted)
	}
	return fmt.Sprintf("item %d (%s)", item.Number, quoted)
}

const numberMark = "#"

// Marks fills in a farm's texts. With a table, all braces count: {column}, and {{ and }} for the braces themselves.
// With a list, only {}, {#} and the cuts such as {:stem} do, and all else stays as it is.
type Marks struct {
	Table   bool
	Columns []string // as the command line spells them; a list has one, with an empty name
	// Numbered tells that {#} is in use, so an item that has moved is other work.
	Numbered bool
}

// FindMarks collects the marks that the texts use.
func FindMarks(table bool, texts []string) Marks {
	marks := Marks{Table: table}
	for _, text := range texts {
		marks.scan(text, func(string) {}, func(name, _ string) {
			if name == numberMark {
				marks.Numbered = true
			} else if !slices.Contains(marks.Columns, name) {
				marks.Columns = append(marks.Columns, name)
			}
		})
	}
	return marks
}

// scan goes through a text once, so a mark inside an item's own text stays as it is.
func (m *Marks) scan(text string, literal func(string), mark func(name, cut string)) {
	for {
		at := strings.IndexAny(text, "{}")
		if at < 0 {
			literal(text)
			return
		}
		literal(text[:at])
		text = text[at:]
		if name, cut, rest, found := m.cutMark(text); found {
			mark(name, cut)
			text = rest
			continue
		}
		brace := text[:1]
		literal(brace)
		text = text[1:]
		if m.Table {
			text = strings.TrimPrefix(text, brace)
		}
	}
}

func (m *Marks) cutMark(text string) (name, cut, rest string, found bool) {
	end := 1 + strings.IndexAny(text[1:], "{}")
	if text[0] != '{' || text[end] != '}' {
		return "", "", "", false
	}
	name = text[1:end]
	for _, known := range [...]string{":base", ":stem", ":dir"} {
		if column, isCut := strings.CutSuffix(name, known); isCut {
			name, cut = column, known
			break
		}
	}
	return name, cut, text[end+1:], m.Table || name == "" || name == numberMark && cut == ""
}

// Fill puts an item in for a text's marks.
func (m *Marks) Fill(text string, item Item) string {
	if !strings.ContainsAny(text, "{}") {
		return text
	}
	var filled strings.Builder
	write := func(piece string) { filled.WriteString(piece) }
	m.scan(text, write, func(name, cut string) { write(cutPath(m.value(name, item), cut)) })
	return filled.String()
}

func (m *Marks) value(name string, item Item) string {
	if name == numberMark {
		return strconv.Itoa(item.Number)
	}
	if !m.Table {
		return item.Line
	}
	if column := slices.Index(m.Columns, name); column >= 0 {
		return item.Values[column]
	}
	return "{" + name + "}" // in a text that came from a variable
}

// cutPath turns data/run.1.csv into run.1.csv, run.1 or data. It cleans nothing, since ".." after a link is the kernel's business.
func cutPath(value, cut string) string {
	if cut == "" || value == "" {
		return value
	}
	base := path.Base(value)
	switch cut {
	case ":dir":
		dir, _ := path.Split(strings.TrimRight(value, "/"))
		dir = strings.TrimRight(dir, "/")
		if dir != "" {
			return dir
		}
		if path.IsAbs(value) {
			return "/"
		}
		return "."
	case ":stem":
		if stem := strings.TrimSuffix(base, path.Ext(base)); strings.Trim(stem, ".") != "" {
			return stem
		}
	}
	return base
}

// FillAll is Fill for each of the texts.
func (m *Marks) FillAll(texts []string, item Item) []string {
	filled := make([]string, len(texts), len(texts)+1)
	for index, text := range texts {
		filled[index] = m.Fill(text, item)
	}
	return filled
}

// Command fills in a command. If it has no mark for a list's line, that becomes the last argument.
func (m *Marks) Command(words []string, item Item) []string {
	command := m.FillAll(words, item)
	if !m.Table && len(FindMarks(false, words).Columns) == 0 {
		command = append(command, item.Line)
	}
	return command
}

// ForeignMarks warns of GNU parallel's marks, which a list leaves as they are.
func ForeignMarks(texts []string) (warnings []string) {
	for _, known := range [...]struct{ mark, advice string }{
		{"{1}", "{} is the line, and --table has columns"}, {"{2}", "--table has columns"},
		{"{.}", "{:dir}/{:stem} is the line without its extension"}, {"{/}", "{:base} is the file's name"},
		{"{//}", "{:dir} is the file's folder"}, {"{/.}", "{:stem} is the file's name without its extension"},
	} {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Count(text, known.mark) > strings.Count(text, "$"+known.mark) }) {
			warnings = append(warnings, fmt.Sprintf("%s is no mark of --each and stays as it is; %s", known.mark, known.advice))
		}
	}
	return warnings
}
