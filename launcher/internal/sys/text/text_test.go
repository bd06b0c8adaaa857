package text

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestCommandLineQuotesOnlyWhatNeedsIt(t *testing.T) {
	got := CommandLine([]string{"./a.out", "--n=1", "", "a b", "it's", "a;b", "$HOME", "two\nlines"})
	if want := `./a.out --n=1 '' 'a b' 'it'\''s' 'a;b' '$HOME' 'two\nlines'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWording(t *testing.T) {
	for got, want := range map[string]string{
		Printable("a\x1b[31m\n\"é\\\xff\u202e"):         `a\x1b[31m\n"é\\xff\u202e`,
		Count(1, "CPU") + " " + Count(0, "GPU"):         "1 CPU 0 GPUs",
		List([]string{"a", "b", "c"}):                   "a, b and c",
		Runs([]int{0, 1, 2, 5, 70000, 70001}):           "0-2,5,70000-70001",
		Clock(245*time.Second) + " " + Clock(time.Hour): "4:05 1:00:00",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryLineEndReadsAlike(t *testing.T) {
	for _, file := range []string{"a\n\nb\n", "\ufeffa \r\n\r\n b", "a\r\rb\r"} {
		var got []string
		err := EachLine(iotest.OneByteReader(strings.NewReader(file)), 1, func(line string) error { got = append(got, line); return nil })
		if err != nil || !slices.Equal(got, []string{"a", "", "b"}) {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
	}
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"a\nb\x00": "line 2: this is a program or UTF-16", strings.Repeat("a", 2<<20): "line 1 is longer", strings.Repeat("a\n", 1<<20): "limit of 1 MiB",
	} {
		if err := EachLine(strings.NewReader(file), 1, func(string) error { return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
