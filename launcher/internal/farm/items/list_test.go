package items

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func linesOf(reader io.Reader) (lines []string, err error) {
	for item, err := range filledLines(reader) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, item.Line)
	}
	return lines, nil
}

func TestUntidyListsReadLikeCleanOnes(t *testing.T) {
	for _, text := range []string{
		"a\nb c\n#d\n", "a\nb c\n#d", "a\r\nb c\r\n#d\r\n", "a\rb c\r#d\r",
		"\ufeffa\n\ufeffb c\n#d\n", "\n \na\n\r\n\t\nb c\n#d\n\n", " a\t\nb c\u00a0\n  #d \n",
	} {
		if got, err := linesOf(strings.NewReader(text)); err != nil || !slices.Equal(got, []string{"a", "b c", "#d"}) {
			t.Errorf("%q reads as %q, %v", text, got, err)
		}
	}
}

func TestBadListsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfea\x00\n\x00":                    "line 1: it holds a NUL byte, as UTF-16",
		"\xfe\xff\x00a":                          "line 1: it holds a NUL byte, as UTF-16",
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
