package text

import "strings"

// ShellQuote returns the word as a POSIX shell must be given it: in single quotes, unless it needs none.
func ShellQuote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// CommandLine shows a command to people, on one line and with the ends of its words clear.
func CommandLine(command []string) string {
	words := make([]string, len(command))
	for index, word := range command {
		words[index] = ShellQuote(Printable(word))
	}
	return strings.Join(words, " ")
}
