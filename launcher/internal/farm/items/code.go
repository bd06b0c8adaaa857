// Refusing an item that could change the code in which its mark stands.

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

// fence stands on both sides of a mark's name in a fenced word. No argument can have it.
const fence = "\x00"

const (
	asShellArgument = `pass it as an argument, as in sh -c '... "$1"' sh {}`
	fromVariable    = "have the code read it from a variable, as with --export=ALL,ITEM={}"
)

// language is what has to be known of an interpreter to find its code, and the strings in that.
type language struct {
	names   string // of its programs
	letters string // the last of a cluster of short options, if code follows
	long    string // other options that code follows
	valued  string // options that take the next word, and twice those that take two
	// codeFirst means that the first argument is the code, unless an option has given that or its file.
	codeFirst bool

	quotes    string // start a string
	operators string // start a string or a pattern, unless they follow an operand
	obscure   string // start what is not followed here, such as a comment
	special   string // in a string, beside its quote and the backslash
	wayOut    string
}

func languages() []language {
	const punctuation = "!\"#$&'()*;<>?@[]^`{|}~" // which Perl and Ruby can all make a delimiter
	return []language{
		{
			names: "awk gawk mawk nawk", letters: "e", long: "--source", valued: "-v -F -f -i -l --assign --field-separator --file", codeFirst: true,
			quotes: `"`, operators: "/", obscure: "#", wayOut: "pass it in a variable, as in awk -v item={} '... item ...'",
		},
		{
			names: "sed", letters: "e", long: "--expression", valued: "-f -l --file", codeFirst: true,
			wayOut: "use an s command with a delimiter that no item has, or awk -v item={}",
		},
		{
			names: "jq", valued: "-f -L --indent --arg --arg --argjson --argjson --slurpfile --slurpfile --rawfile --rawfile", codeFirst: true,
			quotes: `"`, obscure: "#", wayOut: "pass it in a variable, as in jq --arg item {} '... $item ...'",
		},
		{names: "python pypy ipython", letters: "c", valued: "-W -X", quotes: `'"`, obscure: "#", special: "{}", wayOut: "pass it as an argument, as in python -c '... sys.argv[1] ...' {}"},
		{names: "perl ruby", letters: "eE", valued: "-I -r", quotes: `'"`, obscure: "#/`", special: punctuation, wayOut: fromVariable},
		{names: "R Rscript gnuplot", letters: "e", quotes: `'"`, obscure: "#`", special: "`", wayOut: fromVariable},
		{names: "julia", letters: "eE", long: "--eval --print", valued: "-t -p -L -J --threads --procs", quotes: `"`, operators: "'", obscure: "#`", special: "$", wayOut: fromVariable},
		{names: "node nodejs", letters: "ep", long: "--eval --print", valued: "-r --require", quotes: `'"`, obscure: "/`", wayOut: fromVariable},
		{names: "matlab octave", long: "-r -batch --eval", valued: "-sd -logfile -p --path", quotes: `"`, operators: "'", obscure: "%#!", wayOut: fromVariable},
		{names: "php", letters: "r", valued: "-d -c", quotes: `'"`, obscure: "#/`", special: "$", wayOut: fromVariable},
		{names: "lua luajit", letters: "e", valued: "-l", quotes: `'"`, obscure: "-[", wayOut: fromVariable},
	}
}

// Guard lists the marks of a command that stand in code, where they cannot be quoted.
type Guard []markInCode

type markInCode struct {
	mark   string
	isSafe func(value string) bool
	wayOut string
}

// Guard reads a command once for all items.
func (m *Marks) Guard(command []string) (guard Guard) {
	words := make([]string, len(command))
	for index, word := range command {
		m.scan(word, func(piece string) { words[index] += piece }, func(mark string) { words[index] += fence + mark + fence })
	}
	guard.readInterpreters(words)
	if at := shellText(words); at < len(words) {
		guard.readScript(words[at])
	}
	if at, _ := findText(words, "csh tcsh fish"); at < len(words) {
		guard.add(words[at], asShellArgument, func(string) func(string) bool { return isPlain })
	}
	if len(words) > 2 && path.Base(words[0]) == "ssh" { // which joins its words for a shell
		guard.add(strings.Join(words[2:], " "), asShellArgument, func(string) func(string) bool { return isPlain })
	}
	return guard
}

// Check refuses an item that one of the guarded marks would turn into code.
func (m *Marks) Check(guard Guard, item Item) error {
	for _, at := range guard {
		if !at.isSafe(m.value(at.mark, item)) {
			mark := "{" + text.Printable(at.mark) + "}"
			return fmt.Errorf("%s stands where its text would be read as code; %s", mark, strings.ReplaceAll(at.wayOut, "{}", mark))
		}
	}
	return nil
}

// add guards the marks of a fenced text, each by what comes before it. Only a mark that is the whole text is meant as code.
func (g *Guard) add(code, wayOut string, rule func(before string) func(string) bool) {
	pieces, before := strings.Split(code, fence), ""
	if len(pieces) == 3 && strings.TrimSpace(pieces[0]+pieces[2]) == "" {
		return
	}
	for at := 1; at < len(pieces); at += 2 {
		before += pieces[at-1]
		*g = append(*g, markInCode{pieces[at], rule(before), wayOut})
		before += "0"
	}
}

func (g *Guard) readScript(script string) {
	var shell shellState
	for at, piece := range strings.Split(script, fence) {
		if at%2 == 0 {
			shell.read(piece)
			continue
		}
		if shell.needsPlain() {
			*g = append(*g, markInCode{piece, isPlain, asShellArgument})
		}
		shell.readMark(piece)
	}
	shell.endCommand()
	for _, words := range shell.commands {
		g.readInterpreters(words)
	}
}

func (g *Guard) readInterpreters(words []string) {
	for _, l := range languages() {
		for at, word := range words {
			if !isProgram(word, l.names) {
				continue
			}
			for _, code := range l.findCode(words[at+1:]) {
				g.add(code, l.wayOut, l.ruleAfter)
			}
		}
	}
}

func (l language) findCode(args []string) (code []string) {
	isNext, isGiven := false, !l.codeFirst
	for at := 0; at < len(args); at++ {
		word := args[at]
		name, attached, _ := strings.Cut(word, "=")
		isCluster := len(word) > 1 && word[0] == '-' && isWord(word[1:]) && !strings.Contains("MmI", word[1:2]) // Perl's, with their values
		switch {
		case !isNext && strings.IndexAny(word, "<>") == 0: // a redirection, with which no program of awk, sed or jq begins
			if strings.Trim(word, "<>") == "" {
				at++
			}
		case !strings.HasPrefix(word, "-") && (isNext || !isGiven):
			code, isGiven = append(code, word), true
		case !strings.HasPrefix(word, "-"):
			return code
		case occurrences(l.long, name) > 0:
			code, isGiven = append(code, attached), true
		case len(word) > 1 && strings.Contains(l.letters, word[1:2]):
			code, isGiven = append(code, word[2:]), true
		case isNext: // code such as -{}*2, or else an option that has no mark
			code = append(code, word)
		case name == "--file" || strings.HasPrefix(word, "-f") || isCluster && strings.HasSuffix(word, "f") && !strings.HasPrefix(word, "-F"):
			isGiven = true
		}
		isNext = occurrences(l.long, word) > 0 || isCluster && strings.Contains(l.letters, word[len(word)-1:])
		at += occurrences(l.valued, word)
	}
	return code
}

func occurrences(list, word string) int {
	return len(slices.DeleteFunc(strings.Fields(list), func(other string) bool { return other != word }))
}

// ruleAfter tells which values leave the code as it is after its beginning.
func (l language) ruleAfter(before string) (isSafe func(string) bool) {
	if l.quotes == "" {
		return sedRule(before)
	}
	var quote, last rune
	escaped := false
	for _, char := range before {
		switch {
		case escaped:
			escaped = false
		case char == '\\':
			escaped = true
		case quote != 0:
			if char == quote {
				quote, last = 0, ')'
			}
		case strings.ContainsRune(l.obscure, char):
			return isName
		case strings.ContainsRune(l.quotes, char), strings.ContainsRune(l.operators, char) && !isWord(string(last)) && last != ')' && last != ']':
			quote = char
		case char != ' ' || l.operators != "/": // a division may follow a space, but not a transpose
			last = char
		}
	}
	switch {
	case escaped || quote == '/':
		return isName
	case quote == 0:
		return isOperand
	}
	return func(value string) bool { return !strings.ContainsAny(value, l.special+string(quote)+"\\\n\r") }
}

// sedRule knows the delimiter only in a script of s commands.
func sedRule(before string) (isSafe func(string) bool) {
	delimiters := ""
	for _, command := range strings.FieldsFunc(before+"0", func(char rune) bool { return char == ';' || char == '\n' }) {
		rest, substitutes := strings.CutPrefix(strings.TrimSpace(command), "s")
		if !substitutes || rest == "" {
			return isName
		}
		delimiters += rest[:1]
	}
	return func(value string) bool {
		return isPlain(strings.ReplaceAll(value, " ", "")) && !strings.ContainsAny(value, delimiters)
	}
}

func isWord(value string) bool {
	return !strings.ContainsFunc(value, func(char rune) bool {
		return !unicode.IsLetter(char) && !unicode.IsDigit(char) && char != '_' && char != '.'
	})
}

// isOperand is for a mark outside all strings, where 2024-01-02 would be a sum.
func isOperand(value string) bool {
	_, err := strconv.ParseFloat(value, 64)
	return err == nil || value != "" && isWord(value)
}

// isName is for a mark in a pattern, or in a place that is not known.
func isName(value string) bool { return isOperand(value) || isWord(strings.ReplaceAll(value, "-", "")) }
