package timeline

// This file turns the steps' places into bars that can be seen, however many there are.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

const (
	overlapHeight = 4
	// A failure gets this many pixels each way, however short and small its step was.
	smallestFailure = 3
)

// bar is a step in some neighbouring rows, or a run of steps that are each thinner than a pixel.
type bar struct {
	box
	colour string
	step   *step
	count  int
}

func (p *page) colourOf(s *step) string {
	switch {
	case s.failed():
		return failedColour
	case s.holdsNothing():
		return overlapColour
	}
	return cmp.Or(p.colours[s.title()], otherColour)
}

// bars returns failures and overlapping steps last, so that they are drawn over the others.
func (p *page) bars(top, rowHeight float64) []bar {
	var below, above []bar
	lastThin := map[[2]float64]int{} // by the bar's top and height
	for index := range p.steps {
		s := &p.steps[index]
		for _, b := range p.boxes(s, top, rowHeight) {
			next, lane := bar{b, p.colourOf(s), s, 1}, [2]float64{b.y, b.height}
			at, follows := lastThin[lane]
			switch {
			case s.failed():
				next.width, next.height = max(b.width, smallestFailure), max(b.height, smallestFailure)
				above = append(above, next.parted())
			case s.holdsNothing():
				next.width = max(b.width, 1)
				above = append(above, next)
			case b.width >= 1:
				below = append(below, next.parted())
			case follows && below[at].colour == next.colour && b.x-(below[at].x+below[at].width) < 0.5:
				below[at].width, below[at].count = b.x+b.width-below[at].x, below[at].count+1
			default:
				next.width = max(b.width, 0.5)
				lastThin[lane], below = len(below), append(below, next)
			}
		}
	}
	return slices.Concat(below, above)
}

// parted leaves a hairline between a bar and its neighbours, where there is room.
func (b bar) parted() bar {
	if b.width > smallestFailure {
		b.width -= min(1, b.width/12)
	}
	if b.height > smallestFailure {
		b.height -= min(1, b.height/12)
	}
	return b
}

// boxes joins the places that touch.
func (p *page) boxes(s *step, top, rowHeight float64) (boxes []box) {
	for _, place := range s.places {
		perCPU := rowHeight / float64(p.rows[place.row].cpus)
		b := p.span(s.start, s.end, top+float64(place.row)*rowHeight+float64(place.first)*perCPU, float64(place.count)*perCPU)
		if s.holdsNothing() {
			b.y, b.height = b.y+rowHeight-overlapHeight, overlapHeight
		}
		if last := len(boxes) - 1; last >= 0 && math.Abs(boxes[last].y+boxes[last].height-b.y) < 0.01 {
			boxes[last].height += b.height
		} else {
			boxes = append(boxes, b)
		}
	}
	return boxes
}

func (b *bar) class() string {
	if b.step.failed() {
		return "failed"
	}
	return ""
}

func (s *step) outcome() string {
	if s.Lost {
		return "lost"
	}
	if !s.HasStatus() {
		return "unfinished"
	}
	return strings.TrimSuffix(fmt.Sprintf("status %d, %s", s.Status, s.Ending), ", ")
}

// wordings goes from the longest to the shortest.
func (b *bar) wordings() []string {
	if b.count > 1 {
		return []string{text.Count(b.count, "step")}
	}
	id, detail := fmt.Sprint(b.step.Step), text.Seconds(b.step.RunSeconds)
	if b.step.failed() {
		detail = b.step.outcome()
	}
	named := id + " " + b.step.title()
	first, _, _ := strings.Cut(detail, ",")
	return []string{named + " (" + detail + ")", named + " (" + first + ")", named, id}
}

func (b *bar) tooltip() string {
	s := b.step
	if b.count > 1 {
		return fmt.Sprintf("%s from step %d on", text.Count(b.count, "short step"), s.Step)
	}
	return fmt.Sprintf("step %d: %.80s; %s on %.40s; waited %s, ran %s; %s", s.Step, strings.Join(s.Command, " "),
		text.Count(s.CPUs, "CPU"), s.Nodes, text.Seconds(s.WaitSeconds), text.Seconds(s.RunSeconds), s.outcome())
}
