package items

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"glaunch/launcher/internal/options"
)

func linesOf(reader io.Reader) (lines []string, err error) {
	for item, err := range new(List).listed(reader) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, item.Line)
	}
	return lines, nil
}

// read saves a text as a private file, and reads its items for the marks.
func read(t testing.TB, given options.Farm, text, marks string) (all []Item, err error) {
	given.List = filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(given.List, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	list, err := OpenList(given, new(FindMarks(given.Table, []string{marks})), nil)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	for item, err := range list.Identified() {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func TestUntidyListsReadLikeCleanOnes(t *testing.T) {
	want, _ := read(t, options.Farm{}, "a\nb #c\na\n", "{}")
	if len(want) != 3 || want[0].ID == want[2].ID || want[1].Line != "b #c" {
		t.Fatalf("the clean list reads as %v", want)
	}
	for _, text := range []string{
		"a\nb #c\na", "a\r\nb #c\r\na\r\n", "a\rb #c\ra\r", "\ufeffa\n\ufeffb #c\na\n", "\n \na\n\r\n\t\nb #c\na\n\n", " a\t\nb #c\u00a0\n  a \n",
		"# May\n#\na\n  ## June\n#-----\nb #c\n#\tx\na\n", "\xff\xfea\x00\n\x00b\x00 \x00#\x00c\x00\n\x00a\x00",
	} {
		if got, err := read(t, options.Farm{}, text, "{}"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %v, %v", text, got, err)
		}
	}
}

func TestLiteralTakesEveryLine(t *testing.T) {
	got, err := read(t, options.Farm{Literal: true}, "# a\n\n#b\n c \n", "{}")
	if err != nil || len(got) != 3 || got[0].Line+got[1].Line+got[2].Line != "# a#b c " {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadListsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a\n\n#b.dat\n":                          "line 3 starts with #",
		"a\n#DISBATCH BARRIER\n":                 "--literal",
		"a\r\n\r\nb\x00c":                        "line 3: it holds a NUL",
		"a\n" + strings.Repeat("x", maxLine+1):   "line 2: it is longer than",
		"a\n" + strings.Repeat("x", 100*maxLine): "line 2: it is longer than",
	} {
		if _, err := linesOf(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %q", text, err, want)
		}
	}
}

func TestLongestLineIsKept(t *testing.T) {
	line := strings.Repeat("x", maxLine)
	if got, err := linesOf(strings.NewReader("a\r\n" + line + "\r\n")); err != nil || len(got) != 2 || got[1] != line {
		t.Errorf("got %d lines, %v", len(got), err)
	}
}

func FuzzList(f *testing.F) {
	f.Add("\ufeffa\r\n\r b \n\xff")
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := linesOf(strings.NewReader(text))
		bytewise, otherErr := linesOf(iotest.OneByteReader(strings.NewReader(text)))
		if !slices.Equal(whole, bytewise) || (err == nil) != (otherErr == nil) {
			t.Errorf("read whole: %q, %v; byte by byte: %q, %v", whole, err, bytewise, otherErr)
		}
		for _, line := range whole {
			if line == "" || line != strings.TrimSpace(line) || strings.ContainsAny(line, "\r\n\x00") {
				t.Errorf("%q is no item", line)
			}
		}
	})
}
