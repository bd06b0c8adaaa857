package pmi2

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"glaunch/pmi"
)

// A message is its body's length in six characters, then the body: "14    cmd=kvs-fence;".
const (
	headerSize = 6
	maxBody    = 64 << 10
)

// readBody returns io.EOF only between messages.
func readBody(in io.Reader) (string, error) {
	var header [headerSize]byte
	if n, err := io.ReadFull(in, header[:]); n == 0 {
		return "", io.EOF
	} else if err != nil {
		return "", fmt.Errorf("a message that ends within its length: %q", header[:n])
	}
	size, err := strconv.Atoi(strings.TrimSpace(string(header[:])))
	if err != nil || size <= 0 {
		return "", fmt.Errorf("%q in place of a message's length", header[:])
	}
	if size > maxBody {
		return "", fmt.Errorf("a message of %d bytes, where %d are allowed", size, maxBody)
	}
	body := make([]byte, size)
	if n, err := io.ReadFull(in, body); err != nil {
		return "", fmt.Errorf("a message that ends after %d of %d bytes", n, size)
	}
	return string(body), nil
}

// parse splits a body into its key=value; fields.
func parse(body string) (fields []pmi.Pair, err error) {
	if !strings.HasPrefix(body, "cmd=") {
		return nil, fmt.Errorf("a message that does not start with cmd=: %.60q", body)
	}
	for body != "" {
		key, rest, _ := strings.Cut(body, "=")
		end := valueEnd(rest)
		if end < 0 || strings.Contains(key, ";") {
			return nil, fmt.Errorf("%.60q in place of key=value;", body)
		}
		fields, body = append(fields, pmi.Pair{Key: key, Value: strings.ReplaceAll(rest[:end], ";;", ";")}), rest[end+1:]
	}
	return fields, nil
}

// valueEnd finds the first semicolon that is not doubled.
func valueEnd(text string) int {
	for i := 0; i < len(text); i++ {
		if text[i] != ';' {
			continue
		}
		if !strings.HasPrefix(text[i:], ";;") {
			return i
		}
		i++
	}
	return -1
}

// encode makes a whole message of alternating keys and values.
func encode(fields ...string) []byte {
	var body strings.Builder
	for i := 0; i < len(fields); i += 2 {
		body.WriteString(fields[i] + "=" + strings.ReplaceAll(fields[i+1], ";", ";;") + ";")
	}
	return fmt.Appendf(nil, "%-*d%s", headerSize, body.Len(), body.String())
}
