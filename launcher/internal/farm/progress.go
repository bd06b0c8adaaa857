// Progress: a bar on a terminal, and ever rarer lines in a log.

package farm

import (
	"fmt"
	"strings"
	"time"

	"glaunch/launcher/internal/sys/text"
)

const (
	barInterval     = 100 * time.Millisecond
	firstLogLine    = 10 * time.Second
	longestLogPause = 10 * time.Minute
	shortestBar     = 10
	longestBar      = 40
)

// showProgress reports until stopping is closed.
func (f *farm) showProgress(stopping <-chan struct{}) {
	start := time.Now()
	now := func() progress {
		return progress{ask(f, func(s *scheduler) counts { return s.tally.counts }), time.Since(start)}
	}
	if f.screen.columns() > 0 {
		drawProgress(f.screen, now, stopping)
		return
	}
	for wait := firstLogLine; pause(wait, stopping); wait = min(2*wait, longestLogPause) {
		f.Console.Print(now().text())
	}
}

func drawProgress(on *screen, now func() progress, stopping <-chan struct{}) {
	for pause(barInterval, stopping) {
		on.setBar(now().bar(on.columns()))
	}
	if last := now(); last.ran() > 0 {
		on.setBar(last.bar(on.columns()))
		on.keepBar()
	} else {
		on.setBar("")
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
	line := fmt.Sprintf("%d/%d items", p.ended(), p.total)
	if p.total == unknownTotal {
		line = text.Count(p.ended(), "item")
	}
	if p.failed > 0 {
		line += fmt.Sprintf(", %d failed", p.failed)
	}
	if p.ran() == 0 || p.elapsed <= 0 {
		return line + ", " + text.Clock(p.elapsed) + " so far"
	}
	perSecond := float64(p.ran()) / p.elapsed.Seconds()
	return line + ", " + rate(perSecond) + ", " + p.estimate(perSecond)
}

func (p progress) estimate(perSecond float64) string {
	switch {
	case p.total == unknownTotal:
		return text.Clock(p.elapsed) + " so far"
	case p.ended() < p.total:
		return text.Clock(time.Duration(float64(p.total-p.ended())/perSecond*float64(time.Second))) + " left"
	}
	return "took " + text.Clock(p.elapsed)
}

// bar leaves the last column free, since writing there wraps the line on some terminals.
func (p progress) bar(columns int) string {
	const frame, usualText = len("[] 100% ") + 1, 46
	line := p.text()
	length := min(columns-frame-max(len(line), usualText), longestBar)
	if p.total <= 0 || length < shortestBar {
		return line[:max(min(len(line), columns-1), 0)]
	}
	ended := min(p.ended(), p.total)
	full := length * ended / p.total
	return fmt.Sprintf("[%s%s] %3d%% %s", strings.Repeat("#", full), strings.Repeat("-", length-full), 100*ended/p.total, line)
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
