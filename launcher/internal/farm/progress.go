// Progress: a bar on a terminal, and ever rarer lines in a log.

package farm

import (
	"fmt"
	"strings"
	"time"
)

const (
	barInterval     = 100 * time.Millisecond
	firstLogLine    = 10 * time.Second
	longestLogPause = 10 * time.Minute
	shortestBar     = 10
	longestBar      = 40
)

// showProgress reports until the returned function is called.
func showProgress(console *console, tally *tally) (stop func()) {
	start, stopping, stopped := time.Now(), make(chan struct{}), make(chan struct{})
	now := func() progress { return progress{tally.counts(), time.Since(start)} }
	report := logProgress
	if console.columns() > 0 {
		report = drawProgress
	}
	go func() {
		defer close(stopped)
		report(console, now, stopping)
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func drawProgress(console *console, now func() progress, stopping <-chan struct{}) {
	for pause(barInterval, stopping) {
		console.setBar(now().bar(console.columns()))
	}
	if last := now(); last.ran() > 0 {
		console.setBar(last.bar(console.columns()))
		console.keepBar()
	} else {
		console.setBar("")
	}
}

func logProgress(console *console, now func() progress, stopping <-chan struct{}) {
	for wait := firstLogLine; pause(wait, stopping); wait = min(2*wait, longestLogPause) {
		console.say(now().text())
	}
}

func pause(length time.Duration, stopping <-chan struct{}) (passed bool) {
	select {
	case <-time.After(length):
		return true
	case <-stopping:
		return false
	}
}

type progress struct {
	counts
	elapsed time.Duration
}

// text reads "120/400 items, 2 failed, 3.5/s, 1:20 left". Skipped items are done, but count for no rate.
func (p progress) text() string {
	text := fmt.Sprintf("%d/%d items", p.ended(), p.total)
	if p.total == unknownTotal {
		text = plural(p.ended(), "item")
	}
	if p.failed > 0 {
		text += fmt.Sprintf(", %d failed", p.failed)
	}
	if p.ran() == 0 || p.elapsed <= 0 {
		return text + ", " + clock(p.elapsed.Seconds()) + " so far"
	}
	perSecond := float64(p.ran()) / p.elapsed.Seconds()
	return text + ", " + rate(perSecond) + ", " + p.outlook(perSecond)
}

func (p progress) outlook(perSecond float64) string {
	switch {
	case p.total == unknownTotal:
		return clock(p.elapsed.Seconds()) + " so far"
	case p.ended() < p.total:
		return clock(float64(p.total-p.ended())/perSecond) + " left"
	}
	return "took " + clock(p.elapsed.Seconds())
}

// bar leaves the last column free, since writing there wraps the line on some terminals.
func (p progress) bar(columns int) string {
	const frame, usualText = len("[] 100% ") + 1, 46
	text := p.text()
	length := min(columns-frame-max(len(text), usualText), longestBar)
	if p.total <= 0 || length < shortestBar {
		return text[:max(min(len(text), columns-1), 0)]
	}
	ended := min(p.ended(), p.total)
	full := length * ended / p.total
	return fmt.Sprintf("[%s%s] %3d%% %s", strings.Repeat("#", full), strings.Repeat("-", length-full), 100*ended/p.total, text)
}

func rate(perSecond float64) string {
	switch {
	case perSecond >= 100:
		return fmt.Sprintf("%.0f/s", perSecond)
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond*60 >= 1:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

func clock(exact float64) string {
	seconds := int64(exact + 0.5)
	if seconds < 3600 {
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
