// Keeping an item data where its mark stands inside a shell's text.

package items

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"glaunch/launcher/internal/sys/text"
)

const shells = "sh bash dash ash ksh mksh zsh"

// shellText finds the word that a POSIX shell in the command reads as code. Without one it returns len(words).
func shellText(words []string) int {
	at, _ := findText(words, shells)
	return at
}

// isProgram allows for a folder and a version, as in /usr/bin/python3.11.
func isProgram(word, programs string) bool {
	name := strings.TrimRight(path.Base(word), "0123456789.")
	return strings.Contains(programs, name) && slices.Contains(strings.Fields(programs), name)
}

// findText finds the text that one of the shells takes after -c, as in "env A=1 bash -o pipefail -lc TEXT".
// If the words end just before that text, it returns len(words) and true.
func findText(words []string, programs string) (at int, found bool) {
	for start, word := range words {
		if !isProgram(word, programs) {
			continue
		}
		for at = start + 1; at < len(words) && words[at] != "" && strings.ContainsAny(words[at][:1], "-+"); at++ {
			option := words[at]
			found = found || !strings.HasPrefix(option, "--") && strings.Contains(option, "c")
			if option == "--rcfile" || !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "oO") {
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

// fillScript puts an item into a shell's text. A value that is not plain goes into a variable at the start, where the quoting
// is certain, and only the variable's name stands in the mark's place. So a misjudged context can never make it code.
func (m *Marks) fillScript(script string, item Item) string {
	if m.isOneMark(script) {
		return m.Fill(script, item)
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
		if !shell.needsPlain() && (value == "" || !isPlain(value) || endsInVariable(filled) || strings.IndexAny(after, "<>") == 0) {
			name := "glaunch_mark" + strconv.Itoa(index+1)
			assignments += name + "=" + text.ShellQuote(value) + "; "
			value = shell.expansion(name)
		}
		shell.readMark(mark)
		filled += value + after
	}
	return assignments + filled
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
	simpleCommand
	outer    []simpleCommand // those that the open brackets have interrupted
	commands [][]string      // that have ended
}

// simpleCommand has its words fenced, and without their quotes.
type simpleCommand struct {
	words  []string
	word   string
	quoted bool // so that even a word which is only quotes counts
}

func (s *shellState) endWord() {
	if s.word != "" || s.quoted {
		s.simpleCommand = simpleCommand{words: append(slices.Clip(s.words), s.word)}
	}
}

func (s *shellState) endCommand() {
	s.endWord()
	s.commands, s.words = append(s.commands, s.words), nil
}

func (s *shellState) readMark(mark string) {
	s.escaped = false
	if s.innermost() != "#" {
		s.word += fence + mark + fence
	}
}

func (s *shellState) enter(opener string) {
	s.open = append(s.open, opener)
	if isQuote(opener) {
		s.quoted = true
		return
	}
	s.outer = append(s.outer, simpleCommand{s.words, s.word + "0", true}) // the bracket's result is not known
	s.endWord()
}

func (s *shellState) leave() {
	if in := s.innermost(); !isQuote(in) && in != "#" {
		s.endCommand()
		s.simpleCommand, s.outer = s.outer[len(s.outer)-1], s.outer[:len(s.outer)-1]
	}
	s.open = s.open[:len(s.open)-1]
}

func isQuote(opener string) bool { return strings.ContainsAny(opener, `'"`) }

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
		if in == `"` && !strings.Contains("\"\\$`\n", char) {
			s.word += `\`
		}
		s.word, s.escaped = s.word+strings.TrimPrefix(char, "\n"), false
		return 1
	case closer != "" && strings.HasPrefix(text, closer):
		s.leave()
		if in == "#" {
			return 0 // the newline also ends a command
		}
		return len(closer)
	case in == "#":
		return 1
	case char == `\` && in != `'`:
		s.escaped = true
		return 1
	case in == `'` || in == `$'`:
		s.word += char
		return 1
	}
	openers := []string{"$((", "$(", "$[", "`", "((", "(", `$'`, `'`, `"`}
	if in == `"` {
		openers = openers[:4]
	}
	for _, opener := range openers {
		if strings.HasPrefix(text, opener) {
			s.enter(strings.Replace(opener, "$((", "((", 1))
			return len(opener)
		}
	}
	if in == `"` {
		s.word += char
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
	case char == "#" && s.word == "" && !s.quoted:
		s.open = append(s.open, "#")
	case strings.Contains(";&|\n", char):
		s.endCommand()
		s.inLines = s.inLines || s.heredoc && char == "\n"
	case char == " " || char == "\t":
		s.endWord()
	default:
		s.word += char
	}
	return 1
}

// needsPlain reports whether even a variable's value would be evaluated here, or not be expanded.
func (s *shellState) needsPlain() bool {
	at, nested := findText(s.words, "csh tcsh fish su "+shells)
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
