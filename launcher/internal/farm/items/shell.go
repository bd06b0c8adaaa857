// Keeping an item data where its mark stands inside a program's text.

package items

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"glaunch/launcher/internal/sys/text"
)

// shellText finds the word that a POSIX shell in the command reads as code. Without one it returns len(words).
func shellText(words []string) int {
	at, _ := findText(words, "sh bash dash ash ksh mksh zsh", "c")
	return at
}

// findText finds the text that one of the programs takes after one of the option letters, as in "env A=1 bash -o pipefail -lc TEXT".
// If the words end just before that text, it returns len(words) and true.
func findText(words []string, programs, letters string) (at int, found bool) {
	for start, word := range words {
		name := strings.TrimRight(path.Base(word), "0123456789.")
		if !strings.Contains(programs, name) || !slices.Contains(strings.Fields(programs), name) {
			continue
		}
		for at = start + 1; at < len(words) && words[at] != "" && strings.ContainsAny(words[at][:1], "-+"); at++ {
			option := words[at]
			found = found || !strings.HasPrefix(option, "--") && strings.ContainsAny(option, letters)
			if option == "--rcfile" || !strings.HasPrefix(option, "--") && strings.HasSuffix(programs, "sh") && strings.ContainsAny(option, "oO") {
				at++ // its value
			}
		}
		if found {
			return min(at, len(words)), true
		}
	}
	return len(words), false
}

// isPlain reports whether a value means the same to a shell with and without quotes.
func isPlain(value string) bool {
	return !strings.ContainsFunc(value, func(char rune) bool {
		return !unicode.IsLetter(char) && !unicode.IsDigit(char) && !strings.ContainsRune("%+,-./:=@_", char)
	})
}

// isOneMark reports whether a text is a mark and no more. Only then is the item meant as code.
func (m *Marks) isOneMark(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" {
		return false
	}
	name, found := m.markAt(text)
	return found && len(name)+2 == len(text)
}

// CheckCommand refuses an item that would be read as code in a place where it cannot be quoted.
func (m *Marks) CheckCommand(words []string, item Item) (err error) {
	if !m.Table && isPlain(item.Line) || m.Table && isPlain(strings.Join(item.Values, "")) {
		return nil
	}
	refuse := func(text string, isSafe func(string) bool) {
		m.scan(text, func(string) {}, func(mark string) {
			if !m.isOneMark(text) && !isSafe(m.value(mark, item)) {
				err = readAsCode(mark)
			}
		})
	}
	if at := shellText(words); at < len(words) {
		_, err = m.fillScript(words[at], item)
	}
	if at, _ := findText(words, "csh tcsh fish", "c"); at < len(words) {
		refuse(words[at], isPlain)
	}
	if at, _ := findText(words, "python perl ruby Rscript R julia node", "ceE"); at < len(words) {
		refuse(words[at], func(value string) bool { return !strings.ContainsAny(value, "'\"`\\$\n") })
	}
	if len(words) > 2 && path.Base(words[0]) == "ssh" { // which joins its words for a shell
		refuse(strings.Join(words[2:], " "), isPlain)
	}
	return err
}

func readAsCode(mark string) error {
	return fmt.Errorf(`{%s} stands where its text would be read as code; pass it as an argument, as in sh -c '... "$1"' sh {%[1]s}`, text.Printable(mark))
}

// fillScript puts an item into a shell's text. A value that is not plain goes into a variable at the start, where the quoting
// is certain, and only the variable's name stands in the mark's place. So a misjudged context can never make it code.
func (m *Marks) fillScript(script string, item Item) (filled string, err error) {
	if m.isOneMark(script) {
		return m.Fill(script, item), nil
	}
	literals, marks := []string{""}, []string(nil)
	m.scan(script, func(piece string) { literals[len(literals)-1] += piece }, func(mark string) {
		literals, marks = append(literals, ""), append(marks, mark)
	})
	var shell shellState
	assignments, filled := "", literals[0]
	for index, mark := range marks {
		shell.read(literals[index])
		value, after := m.value(mark, item), literals[index+1]
		switch {
		case shell.needsPlain():
			if !isPlain(value) {
				return "", readAsCode(mark)
			}
		case value == "" || !isPlain(value) || endsInVariable(filled) || strings.IndexAny(after, "<>") == 0:
			name := "glaunch_mark" + strconv.Itoa(index+1)
			assignments += name + "=" + text.ShellQuote(value) + "; "
			value = shell.expansion(name)
		}
		shell.word += "{}"
		shell.escaped = false
		filled += value + after
	}
	return assignments + filled, nil
}

// endsInVariable reports whether letters after the text would lengthen a variable's name.
func endsInVariable(text string) bool {
	return strings.HasSuffix(strings.TrimRightFunc(text, func(char rune) bool {
		return char == '_' || unicode.IsLetter(char) || unicode.IsDigit(char)
	}), "$")
}

// shellState follows a shell's text far enough to know the quoting at its end.
type shellState struct {
	open    []string // the quotes and brackets that are not closed, the innermost last
	escaped bool     // by a backslash
	heredoc bool     // one has been announced
	inLines bool     // and its lines have begun. Its end is not looked for.
	words   []string // of the simple command so far
	word    string
}

func (s *shellState) innermost() string {
	if len(s.open) == 0 {
		return ""
	}
	return s.open[len(s.open)-1]
}

func (s *shellState) read(text string) {
	for text != "" {
		text = text[s.step(text):]
	}
}

// step reads the first token, and returns its length.
func (s *shellState) step(text string) int {
	in, char := s.innermost(), text[:1]
	closer := closerOf(in)
	switch {
	case s.escaped:
		s.escaped = false
		return 1
	case closer != "" && strings.HasPrefix(text, closer):
		s.open = s.open[:len(s.open)-1]
		if in == "#" {
			return 0 // the newline also ends a command
		}
		return len(closer)
	case in == `'` || in == "#":
		return 1
	case char == `\`:
		s.escaped = true
		return 1
	case in == `$'`:
		return 1
	}
	openers := []string{"$((", "$(", "$[", "`", "((", "(", `$'`, `'`, `"`}
	if in == `"` {
		openers = openers[:4]
	}
	for _, opener := range openers {
		if strings.HasPrefix(text, opener) {
			s.open = append(s.open, strings.Replace(opener, "$((", "((", 1))
			if strings.ContainsAny(opener, `'"`) {
				s.word += `"` // so that even a word which is all in quotes counts
			}
			return len(opener)
		}
	}
	if in == `"` {
		return 1
	}
	return s.stepUnquoted(text)
}

func closerOf(opener string) string {
	switch opener {
	case "$(", "(":
		return ")"
	case "((":
		return "))"
	case "$[":
		return "]"
	case "#":
		return "\n"
	}
	return strings.TrimPrefix(opener, "$")
}

func (s *shellState) stepUnquoted(text string) int {
	switch char := text[:1]; {
	case strings.HasPrefix(text, "<<<"):
		return 3
	case strings.HasPrefix(text, "<<") && !slices.Contains(s.open, "(("):
		s.heredoc = true
	case char == "#" && s.word == "":
		s.open = append(s.open, "#")
	case strings.Contains(";&|\n", char):
		s.words, s.word, s.inLines = nil, "", s.inLines || s.heredoc && char == "\n"
	case char == " " || char == "\t":
		if s.word != "" {
			s.words, s.word = append(s.words, s.word), ""
		}
	default:
		s.word += char
	}
	return 1
}

// needsPlain reports whether even a variable's value would be evaluated here, or not be expanded.
func (s *shellState) needsPlain() bool {
	at, nested := findText(s.words, "csh tcsh fish su sh bash dash ash ksh mksh zsh", "c")
	reparsed := slices.ContainsFunc(s.words, func(word string) bool { return word == "eval" || word == "trap" || path.Base(word) == "ssh" })
	return s.escaped || s.inLines || reparsed || nested && at == len(s.words) || slices.Contains(s.open, "((") || slices.Contains(s.open, "$[")
}

// expansion gives a variable's value as part of one word.
func (s *shellState) expansion(name string) string {
	switch quote := s.innermost(); quote {
	case `"`:
		return "${" + name + "}"
	case `'`, `$'`:
		return `'"${` + name + `}"` + quote
	}
	return `"${` + name + `}"`
}
