// The marks through which an item enters a command line.

package items

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const numberMark = "#"

// Marks fills in a farm's texts. With a table, all braces count: {column}, and {{ and }} for the braces themselves.
// With a list, only {}, {1}, {#} and their cuts do, and all else stays as it is. With both, ${name} is the shell's.
type Marks struct {
	Table   bool
	Columns []string // the marks as the command line spells them, cuts included
}

// FindMarks collects the marks that the texts use.
func FindMarks(table bool, texts []string) Marks {
	marks := Marks{Table: table}
	for _, text := range texts {
		marks.scan(text, func(string) {}, func(mark string) {
			if mark != numberMark && !slices.Contains(marks.Columns, mark) {
				marks.Columns = append(marks.Columns, mark)
			}
		})
	}
	return marks
}

// scan goes through a text once, so a mark inside an item's own text stays as it is.
func (m *Marks) scan(text string, literal, mark func(string)) {
	variables := 0 // how many ${ are open
	for {
		at := strings.IndexAny(text, "{}")
		if at < 0 {
			literal(text)
			return
		}
		afterDollar := strings.HasSuffix(text[:at], "$")
		literal(text[:at])
		brace, rest := text[at:at+1], text[at+1:]
		name, isMark := m.markAt(text[at:])
		switch {
		case brace == "{" && afterDollar && !strings.HasPrefix(rest, "{") && !strings.HasPrefix(rest, "}"):
			variables++
		case brace == "}" && variables > 0:
			variables--
		case isMark:
			mark(name)
			brace, rest = "", rest[len(name)+1:]
		case m.Table:
			rest = strings.TrimPrefix(rest, brace)
		}
		literal(brace)
		text = rest
	}
}

// markAt reads the mark that a text starts with.
func (m *Marks) markAt(text string) (name string, found bool) {
	end := 1 + strings.IndexAny(text[1:], "{}")
	if text[0] != '{' || text[end] != '}' {
		return "", false
	}
	name = text[1:end]
	source, _ := splitCut(name)
	return name, m.Table || name == numberMark || source == "" || source == "1"
}

// splitCut splits a mark into what it stands for and the part of that which it takes. The short cuts are GNU parallel's.
func splitCut(mark string) (source, cut string) {
	for _, cut := range [...]string{":base", ":stem", ":dir", "//", "/.", "/", "."} {
		if source, found := strings.CutSuffix(mark, cut); found {
			return source, cut
		}
	}
	return mark, ""
}

// cutPath turns data/run.1.csv into run.1.csv, run.1, data or data/run.1. It cleans nothing, since ".." after a link is the kernel's business.
func cutPath(value, cut string) string {
	if cut == "" || value == "" {
		return value
	}
	switch cut {
	case ":dir", "//":
		dir, _ := path.Split(strings.TrimRight(value, "/"))
		dir = strings.TrimRight(dir, "/")
		if dir != "" {
			return dir
		}
		if path.IsAbs(value) {
			return "/"
		}
		return "."
	case ":stem", "/.":
		return withoutExtension(path.Base(value))
	case ".":
		dir, base := path.Split(value)
		return dir + withoutExtension(base)
	}
	return path.Base(value)
}

func withoutExtension(base string) string {
	if stem := strings.TrimSuffix(base, path.Ext(base)); strings.Trim(stem, ".") != "" {
		return stem
	}
	return base
}

func (m *Marks) value(mark string, item Item) string {
	if mark == numberMark {
		return strconv.Itoa(item.Number)
	}
	if !m.Table {
		_, cut := splitCut(mark)
		return cutPath(item.Line, cut)
	}
	if column := slices.Index(m.Columns, mark); column >= 0 {
		return item.Values[column]
	}
	return "{" + mark + "}" // in a text that came from a variable
}

// Fill puts an item in for a text's marks.
func (m *Marks) Fill(text string, item Item) string {
	if !strings.ContainsAny(text, "{}") {
		return text
	}
	var filled strings.Builder
	write := func(piece string) { filled.WriteString(piece) }
	m.scan(text, write, func(mark string) { write(m.value(mark, item)) })
	return filled.String()
}

// FillAll is Fill for each of the texts.
func (m *Marks) FillAll(texts []string, item Item) []string {
	filled := make([]string, len(texts), len(texts)+1)
	for index, text := range texts {
		filled[index] = m.Fill(text, item)
	}
	return filled
}

// FillOptions is FillAll for the values of options. There a cell's 2.0 is 2, as pandas writes a count in a column with gaps.
func (m *Marks) FillOptions(texts []string, item Item) []string {
	item.Values = slices.Clone(item.Values)
	for index, cell := range item.Values {
		if whole, found := strings.CutSuffix(cell, ".0"); found && isDigits(whole) {
			item.Values[index] = whole
		}
	}
	return m.FillAll(texts, item)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// Command fills in a command. If it has no mark for a list's line, that becomes the last argument.
// The item must have passed Check.
func (m *Marks) Command(words []string, item Item) []string {
	command := m.FillAll(words, item)
	if at := shellText(words); at < len(words) {
		command[at] = m.fillScript(words[at], item)
	}
	if m.appendsLine(words) {
		command = append(command, item.Line)
	}
	return command
}

func (m *Marks) appendsLine(words []string) bool {
	return !m.Table && len(FindMarks(false, words).Columns) == 0
}

// RefuseForeignMarks finds those of GNU parallel's marks that a list lacks, and would pass on as text.
func RefuseForeignMarks(texts []string) error {
	hasFirst := slices.ContainsFunc(FindMarks(false, texts).Columns, func(mark string) bool { return strings.HasPrefix(mark, "1") })
	for _, text := range texts {
		pieces := strings.Split(text, "{")
		for index, piece := range pieces[1:] {
			mark, _, closed := strings.Cut(piece, "}")
			before := pieces[index]
			if !closed || strings.HasSuffix(before, "$") {
				continue
			}
			// A number after anything else is taken for a regular expression's count, as in [0-9]{4}.
			startsWord := before == "" || strings.ContainsAny(before[len(before)-1:], ` /="'`)
			source, cut := splitCut(mark)
			switch {
			case isDigits(source) && source != "1" && source != "0" && (hasFirst || startsWord || cut != ""):
				return fmt.Errorf("{%s} is a column in GNU parallel, but --each has only whole lines; give the file a header, and use --table with {NAME}", mark)
			case mark == "%":
				return fmt.Errorf("glaunch has no job slots for {%%}; each item gets CPUs and GPUs of its own, as with -c4 --gpus-per-task=1")
			case strings.HasPrefix(mark, "=") && strings.HasSuffix(mark, "="), slices.Contains([]string{"..", "...", "/..", "/...", "+/", "+.", "##"}, mark):
				return fmt.Errorf("GNU parallel's {%s} is not a placeholder of --each, which has {}, {.}, {/}, {//}, {/.} and {#}; work it out in a script", mark)
			}
		}
	}
	return nil
}
