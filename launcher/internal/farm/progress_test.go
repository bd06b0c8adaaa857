package farm

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/step"

	"github.com/creack/pty"
)

func TestProgressText(t *testing.T) {
	for want, p := range map[string]progress{
		"0/9 items, 0:05 so far":                    {counts{total: 9}, 5 * time.Second},
		"120/400 items, 2 failed, 2.0/s, 2:20 left": {counts{total: 400, succeeded: 18, failed: 2, skipped: 100}, 10 * time.Second},
		"3/400 items, 3.0/min, 2:12:20 left":        {counts{total: 400, succeeded: 3, failed: 0, skipped: 0}, time.Minute},
		"1 item, 0.5/h, 2:00:00 so far":             {counts{total: unknownTotal, succeeded: 1, failed: 0, skipped: 0}, 2 * time.Hour},
		"400/400 items, 200/s, took 0:02":           {counts{total: 400, succeeded: 400, failed: 0, skipped: 0}, 2 * time.Second},
	} {
		if got := p.text(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		for columns := 1; columns < 200; columns++ {
			if bar := p.bar(columns); len(bar) >= columns {
				t.Errorf("%q does not fit %d columns", bar, columns)
			}
		}
	}
}

func TestLogGetsFewLinesInADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := each(t, 1, "", strings.Repeat("a\n", 24), func(fakeStep) step.Result {
			time.Sleep(time.Hour) // on the test's own clock
			return exit(0)
		}).run()
		if lines := strings.Count(got.stderr, "\n"); lines < 100 || lines > 160 || !strings.Contains(got.stderr, "12/24 items, 1.0/h, 12:") || strings.Contains(got.stderr, "\r") {
			t.Errorf("%d lines:\n%s", lines, got.stderr)
		}
	})
}

// played plays carriage returns as a terminal would.
func played(text string) (lines []string) {
	for line := range strings.Lines(text) {
		shown := ""
		for stroke := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\r") {
			shown = stroke + shown[min(len(stroke), len(shown)):]
		}
		lines = append(lines, strings.TrimRight(shown, " "))
	}
	return lines
}

func TestBarMakesWayForOutput(t *testing.T) {
	master, terminal, err := pty.Open()
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = master.Close() }()
	var seen strings.Builder
	b := each(t, 1, "", "a\nb\n", func(r fakeStep) step.Result {
		for !strings.Contains(seen.String(), []string{"0/2", "1/2"}[r.Item.Number-1]) {
			must(io.CopyN(&seen, master, 1))
		}
		must(io.WriteString(r.Stdout, r.Item.Line))
		return exit(0)
	})
	b.Stdout, b.Stderr = terminal, terminal
	b.run()
	_ = terminal.Close()
	_, _ = io.Copy(&seen, master) // ends in EIO
	got := played(seen.String())
	if len(got) != 4 || got[0] != "a" || got[1] != "b" || !strings.Contains(got[2], "#] 100% 2/2 items") || got[3] != "glaunch: 2 items: 2 succeeded" {
		t.Errorf("the screen shows %q", got)
	}
}
