package rehearsal

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glaunch/test/harness"
)

// A page's console blocks run as one script, and print what the page shows.
func TestTheManualsExamples(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		script, want := manualExamples(string(text))
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			got := harness.Run(t, nil, "exec 2>&1\n"+script)
			if got.Stdout != want {
				t.Errorf("got:\n%s\nthe page shows:\n%s", got.Stdout, want)
			}
		})
	}
}

func manualExamples(page string) (script, output string) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		continued := false
		for line := range strings.Lines(block[1]) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand || continued {
				script, continued = script+command, strings.HasSuffix(line, "\\\n")
			} else {
				output += line
			}
		}
	}
	return script, output
}
