// Counting how items ended, for the progress, the summary and the exit status.

package farm

import (
	"fmt"
	"slices"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

const (
	unknownTotal  = -1
	namedFailures = 10 // the summary quotes so many lines, and gives further items by number
	numberedRuns  = 50
	// leastSample is how many items a share of failures is taken of, while the list's length is unknown.
	leastSample = 20
)

type counts struct {
	total, succeeded, failed, skipped int
	elsewhere                         int // of those skipped
	interrupted, left                 int
}

func (c counts) ran() int   { return c.succeeded + c.failed }
func (c counts) ended() int { return c.ran() + c.skipped }

// complete tells whether every item has succeeded or failed.
func (c counts) complete() bool { return c.ended() == c.total }

type failure struct {
	items.Item
	status int
	ending protocol.Ending
}

type tally struct {
	counts
	read      int
	statuses  [256]int  // how many items failed with each
	named     []failure // those with the lowest numbers, in order
	others    []int     // the numbers of the other failed items
	firstLeft items.Item
}

func (t *tally) fail(failed failure) {
	t.failed++
	t.statuses[uint8(failed.status)]++
	at, _ := slices.BinarySearchFunc(t.named, failed.Number, func(f failure, number int) int { return f.Number - number })
	t.named = slices.Insert(t.named, at, failed)
	if len(t.named) > namedFailures {
		t.others, t.named = append(t.others, t.named[namedFailures].Number), t.named[:namedFailures]
	}
}

// takeBack undoes fail.
func (t *tally) takeBack(number, status int) {
	t.failed--
	t.statuses[uint8(status)]--
	t.named = slices.DeleteFunc(t.named, func(f failure) bool { return f.Number == number })
	t.others = slices.DeleteFunc(t.others, func(other int) bool { return other == number })
}

func (t *tally) leave(item items.Item) {
	t.left++
	if t.left == 1 {
		t.firstLeft = item
	}
}

func (t *tally) highestStatus() (status int) {
	for status = len(t.statuses) - 1; status > 0 && t.statuses[status] == 0; {
		status--
	}
	return status
}

// reaches tells whether --halt stops the farm. A share is of the items that this run has to do.
func (t *tally) reaches(halt options.Halt) bool {
	if !halt.Percent {
		return halt.Count > 0 && t.failed >= halt.Count
	}
	items := t.total - t.skipped
	if t.total == unknownTotal {
		items = max(t.read-t.skipped, leastSample)
	}
	return t.failed > 0 && 100*t.failed >= halt.Count*items
}

func (t *tally) failures() (lines []string) {
	for _, failed := range t.named {
		lines = append(lines, failed.String())
	}
	if len(t.others) > 0 {
		slices.Sort(t.others)
		runs := strings.SplitN(text.Runs(t.others), ",", numberedRuns+1)
		if len(runs) > numberedRuns {
			runs[numberedRuns] = "... (--joblog lists them all)"
		}
		lines = append(lines, fmt.Sprintf("%d more failed: %s", len(t.others), strings.Join(runs, ",")))
	}
	return lines
}

func (f failure) String() string {
	line := fmt.Sprintf("%s failed with status %d", f.Label(), f.status)
	if cause := reason(f.ending); cause != reason("") {
		line += " (" + cause + ")"
	}
	return line
}

func (c counts) String() string {
	line := fmt.Sprintf("%s: %d succeeded", text.Count(c.total, "item"), c.succeeded)
	if c.total == unknownTotal {
		line = fmt.Sprintf("stopped before the end of the list: %d succeeded", c.succeeded)
	}
	for _, part := range []struct {
		count int
		what  string
	}{
		{c.failed, "failed"}, {c.skipped - c.elsewhere, "done before"}, {c.elsewhere, "done by other jobs"}, {c.interrupted, "interrupted"}, {c.left, "left for the next job"},
		{c.total - c.ended() - c.interrupted - c.left, "not run"},
	} {
		if part.count > 0 {
			line += fmt.Sprintf(", %d %s", part.count, part.what)
		}
	}
	return line
}
