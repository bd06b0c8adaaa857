package pmi1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxLine holds a put with the longest name, key and value. Readers must have a buffer of this size.
const MaxLine = 2048

// readLine returns io.EOF only between messages.
func readLine(in *bufio.Reader) (string, error) {
	line, err := in.ReadSlice('\n')
	switch {
	case err == nil:
		return strings.TrimRight(string(line), "\r\n"), nil
	case errors.Is(err, bufio.ErrBufferFull):
		return "", fmt.Errorf("a line of more than %d bytes", MaxLine)
	case len(line) > 0:
		return "", fmt.Errorf("a line without an end: %.60q", line)
	default:
		return "", io.EOF
	}
}

// parse splits a line into its key=value fields. There is no escaping,
// so a word without an equals sign is taken as more of the value before it.
func parse(line string) (map[string]string, error) {
	line = strings.Trim(line, " ")
	if !strings.HasPrefix(line, "cmd=") && !strings.HasPrefix(line, "mcmd=") {
		return nil, fmt.Errorf("a line that does not start with cmd=: %.60q", line)
	}
	fields, last := map[string]string{}, ""
	for _, word := range strings.Fields(line) {
		if key, value, isField := strings.Cut(word, "="); isField && key != "" {
			fields[key], last = value, key
		} else {
			fields[last] += " " + word
		}
	}
	return fields, nil
}
