package options

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/text"
)

// MultiProg is a --multi-prog file: which program each rank runs.
type MultiProg struct {
	path  string
	spans []rankSpan // by rising rank
	rest  string     // the command of "*"
}

// A rankSpan is a run of ranks from one line of the file.
type rankSpan struct {
	first, last int
	offset      int // the first rank's position in its line's list
	command     string
}

// Command returns a rank's program and arguments, or nil if the file has none for it.
func (m *MultiProg) Command(rank int) []string {
	command, offset := m.rest, rank
	at, _ := slices.BinarySearchFunc(m.spans, rank, func(s rankSpan, rank int) int { return cmp.Compare(s.last, rank) })
	if at < len(m.spans) && m.spans[at].first <= rank {
		command, offset = m.spans[at].command, m.spans[at].offset+rank-m.spans[at].first
	}
	words, _ := splitCommand(command, rank, offset) // checked when the file was read
	return words
}

// Check reports whether the file fits a step of so many tasks.
func (m *MultiProg) Check(tasks int) error {
	if implied := m.impliedTasks(); implied > tasks {
		return fmt.Errorf("--multi-prog file %s names rank %d, but the step's ranks end at %d; use -n %d", shown(m.path), implied-1, tasks-1, implied)
	}
	uncovered := 0
	for _, span := range m.spans {
		if span.first == uncovered {
			uncovered = span.last + 1
		}
	}
	if uncovered < tasks && m.rest == "" {
		return fmt.Errorf("--multi-prog file %s has no program for rank %d of %d tasks; add a line for it or for *, or lower -n", shown(m.path), uncovered, tasks)
	}
	return nil
}

func (m *MultiProg) impliedTasks() int {
	if len(m.spans) == 0 {
		return 1
	}
	return m.spans[len(m.spans)-1].last + 1
}

func loadMultiProg(path string) (*MultiProg, error) {
	programs := &MultiProg{path: path}
	file, err := openText(path)
	if err == nil {
		err = programs.read(file)
		_ = file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("--multi-prog file %s: %w", shown(path), err)
	}
	return programs, nil
}

func (m *MultiProg) read(input io.Reader) error {
	var pending []byte // lines that ended in a backslash
	err := text.EachLine(input, maxFileMiB, func(line string) error {
		if len(pending) == 0 && strings.HasPrefix(line, "#") {
			return nil
		}
		pending = append(pending, line...)
		if len(pending) > text.MaxLineBytes {
			return errors.New("the continued line is longer than the limit of 1 MiB")
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			pending = pending[:len(pending)-1]
			return nil
		}
		line, pending = string(pending), pending[:0]
		return m.addLine(line)
	})
	if err == nil {
		err = m.addLine(string(pending))
	}
	return cmp.Or(err, m.sortSpans())
}

func (m *MultiProg) addLine(line string) error {
	ranks, command := cutRanks(strings.TrimSpace(line))
	if ranks == "" {
		return nil
	}
	switch words, err := splitCommand(command, 0, 0); {
	case err != nil:
		return err
	case len(words) == 0:
		return fmt.Errorf("no program follows %s; write RANKS PROGRAM ARGUMENTS", shown(ranks))
	case m.rest != "":
		return errors.New("the line for * must be the last")
	case ranks == "*":
		m.rest = command
		return nil
	}
	return m.addSpans(ranks, command)
}

// cutRanks splits off a line's list of ranks, which goes on past a space after a comma.
func cutRanks(line string) (ranks, command string) {
	afterComma := false
	for at, c := range line {
		if !unicode.IsSpace(c) {
			afterComma = c == ','
		} else if !afterComma {
			return line[:at], line[at:]
		}
	}
	return line, ""
}

func (m *MultiProg) addSpans(ranks, command string) error {
	offset := 0
	for run := range strings.SplitSeq(ranks, ",") {
		low, high, isRange := strings.Cut(run, "-")
		if !isRange {
			high = low
		}
		first, lowErr := parseNumber(low)
		last, highErr := parseNumber(high)
		if lowErr != nil || highErr != nil || last < first || last >= engine.MaxTasks {
			return fmt.Errorf("%s is not a list of ranks below %d, such as 0,2-5 or *", shown(ranks), engine.MaxTasks)
		}
		if len(m.spans) == engine.MaxTasks {
			return fmt.Errorf("the file names more ranks than the limit of %d", engine.MaxTasks)
		}
		m.spans = append(m.spans, rankSpan{first, last, offset, command})
		offset += last - first + 1
	}
	return nil
}

func (m *MultiProg) sortSpans() error {
	if len(m.spans) == 0 && m.rest == "" {
		return errors.New("it names no program; write lines of RANKS PROGRAM ARGUMENTS")
	}
	slices.SortFunc(m.spans, func(a, b rankSpan) int { return cmp.Compare(a.first, b.first) })
	for at := 1; at < len(m.spans); at++ {
		if m.spans[at].first <= m.spans[at-1].last {
			return fmt.Errorf("rank %d is listed twice; give each rank one program", m.spans[at].first)
		}
	}
	return nil
}

// splitCommand cuts at spaces. Single quotes and backslashes protect text; double quotes are ordinary.
func splitCommand(text string, rank, offset int) (words []string, err error) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var word string
		if word, text, err = cutWord(text, rank, offset); err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func cutWord(text string, rank, offset int) (word, rest string, err error) {
	var built []byte
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		switch {
		case unicode.IsSpace(c):
			return string(built), text, nil
		case c == '\'':
			quoted, _, closed := strings.Cut(text[1:], "'")
			if !closed {
				return "", "", errors.New(`a single quote is not closed; write \' for the character itself`)
			}
			built, size = append(built, quoted...), len(quoted)+2
		case c == '\\' && len(text) > 1:
			built, size = append(built, text[1]), 2
		case c == '%' && len(text) > 1 && text[1] > ' ' && text[1] < utf8.RuneSelf:
			built, size = appendPattern(built, text[1], rank, offset), 2
		default:
			built = append(built, text[:size]...)
		}
		text = text[size:]
	}
	return string(built), "", nil
}

// appendPattern expands %t, %o and %%. As in srun, any other pair stands for nothing.
func appendPattern(word []byte, letter byte, rank, offset int) []byte {
	switch letter {
	case 't':
		return strconv.AppendInt(word, int64(rank), 10)
	case 'o':
		return strconv.AppendInt(word, int64(offset), 10)
	case '%':
		return append(word, '%')
	}
	return word
}
