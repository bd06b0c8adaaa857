package options

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func lookupIn(environ []string) func(string) (string, bool) {
	values := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return func(name string) (string, bool) {
		value, set := values[name]
		return value, set
	}
}

// parseLine reads a line as a shell would without quoting: leading NAME=value words are the environment.
func parseLine(line string) (*Invocation, error) {
	words := strings.Fields(line)
	variables := 0
	for variables < len(words) && words[variables][0] != '-' && strings.Contains(words[variables], "=") {
		variables++
	}
	return Parse(words[variables:], lookupIn(words[:variables]))
}

func mustParse(t *testing.T, line string) *Invocation {
	t.Helper()
	invocation, err := parseLine(line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return invocation
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func spellings(t testing.TB) (all []string) {
	for line := range strings.Lines(readFile(t, "../../../test/cases/spellings.txt")) {
		if strings.HasPrefix(line, "-") {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want one with %q", what, err, want)
	}
}
