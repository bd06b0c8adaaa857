// Counting how items ended, for the progress, the summary and the exit status.

package farm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	unknownTotal  = -1
	namedFailures = 10 // the summary quotes so many lines, and gives further items by number
	numberedRuns  = 50
)

type counts struct {
	total, succeeded, failed, skipped int
}

func (c counts) ran() int   { return c.succeeded + c.failed }
func (c counts) ended() int { return c.ran() + c.skipped }

type failure struct {
	Item
	status int
}

type tally struct {
	mutex   sync.Mutex
	now     counts
	highest int       // status
	named   []failure // those with the lowest numbers, in order
	others  []int     // the numbers of the other failed items
	err     error     // the first fault of the farm itself
}

func (t *tally) counts() counts {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.now
}

func (t *tally) setTotal(total int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.now.total = total
}

func (t *tally) skip() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.now.skipped++
}

func (t *tally) note(err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.err = cmp.Or(t.err, err)
}

func (t *tally) end(item Item, status int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if status == 0 {
		t.now.succeeded++
		return
	}
	t.now.failed++
	t.highest = max(t.highest, status)
	at, _ := slices.BinarySearchFunc(t.named, item.Number, func(f failure, number int) int { return f.Number - number })
	if t.named = slices.Insert(t.named, at, failure{item, status}); len(t.named) > namedFailures {
		t.others, t.named = append(t.others, t.named[namedFailures].Number), t.named[:namedFailures]
	}
}

func (t *tally) status() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.err == nil && t.now.failed == 0 && t.now.ended() == t.now.total {
		return 0
	}
	return max(t.highest, 1)
}

func (t *tally) summary(jobLog string) (lines []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, failed := range t.named {
		lines = append(lines, fmt.Sprintf("error: %s failed with status %d", failed.label(), failed.status))
	}
	if len(t.others) > 0 {
		lines = append(lines, fmt.Sprintf("error: %d more failed: %s", len(t.others), numberRuns(t.others)))
	}
	if t.err != nil {
		if lines = append(lines, "error: "+t.err.Error()); t.now.ran() == 0 {
			return lines
		}
	}
	lines = append(lines, t.now.String())
	if jobLog != "" && t.now.succeeded+t.now.skipped != t.now.total {
		lines = append(lines, fmt.Sprintf("with --resume, the same command runs only what has not succeeded in %q", jobLog))
	}
	return lines
}

func (c counts) String() string {
	text := fmt.Sprintf("%s: %d succeeded", plural(c.total, "item"), c.succeeded)
	if c.total == unknownTotal {
		text = fmt.Sprintf("stopped before the end of the list: %d succeeded", c.succeeded)
	}
	for _, part := range []struct {
		count int
		fate  string
	}{{c.failed, "failed"}, {c.skipped, "done before"}, {c.total - c.ended(), "not run"}} {
		if part.count > 0 {
			text += fmt.Sprintf(", %d %s", part.count, part.fate)
		}
	}
	return text
}

// numberRuns reads "11-14,20".
func numberRuns(numbers []int) string {
	slices.Sort(numbers)
	var runs []string
	for len(numbers) > 0 && len(runs) < numberedRuns {
		length := 1
		for length < len(numbers) && numbers[length] == numbers[0]+length {
			length++
		}
		run := strconv.Itoa(numbers[0])
		if length > 1 {
			run += "-" + strconv.Itoa(numbers[length-1])
		}
		runs, numbers = append(runs, run), numbers[length:]
	}
	if len(numbers) > 0 {
		runs = append(runs, "... (--joblog lists them all)")
	}
	return strings.Join(runs, ",")
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
