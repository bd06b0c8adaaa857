package timeline

// This file draws the page. It brings its own background, so it reads on light and dark sites.

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/text"
)

const (
	pageWidth, margin = 1100, 24
	left, plotWidth   = 140, pageWidth - left - margin
	charWidth         = 7 // a viewer picks the font, so text is measured by the widest that is likely
	waitHeight        = 18
	mostWaitsNamed    = 8

	failedColour, waitColour, overlapColour, otherColour = "#d92d20", "#f5b84b", "#6d28d9", "#b8c2cf"
	idleFill                                             = "url(#idle)"
)

const head = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Timeline of steps</title>
<style>
text { font-size: 12px; font-family: "Segoe UI", Helvetica, Arial, "DejaVu Sans", sans-serif; fill: #1f2937 }
.title { font-size: 19px; font-weight: bold }
.quiet { fill: #5b6675 }
.row { text-anchor: end }
.middle { text-anchor: middle; fill: #5b6675 }
.failed { fill: #ffffff; font-weight: bold }
</style>
<defs><pattern id="idle" width="7" height="7" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="7" height="7" fill="#f1f3f6"/><rect width="2" height="7" fill="#d5dae2"/></pattern></defs>
<rect width="%[1]d" height="%[2]d" rx="10" fill="#ffffff"/>
`

// page collects shapes. Each method that draws a block starts at y and moves it down.
type page struct {
	strings.Builder
	y float64

	*layout
	colours map[string]string // by the steps' titles
}

type box struct{ x, y, width, height float64 }

// Write draws each job of a history below the one before. If nodes are given, each has a row, though no step used it.
func Write(out io.Writer, records []*history.Record, nodes []string) error {
	p := &page{y: margin}
	byJob := map[string][]*history.Record{}
	for _, record := range records {
		byJob[record.Job] = append(byJob[record.Job], record)
	}
	for _, summary := range history.Summarize(slices.Values(records)) {
		p.layout = layOut(byJob[summary.Job], nodes)
		p.heading(&summary)
		p.waits()
		p.plot()
		p.legend()
	}
	if len(records) == 0 {
		p.line(24, "title", "No step has ended yet")
	}
	_, err := fmt.Fprintf(out, head+"%[3]s</svg>\n", pageWidth, int(p.y)+margin/2, p.String())
	return err
}

func (p *page) add(format string, values ...any) { _, _ = fmt.Fprintf(p, format+"\n", values...) }

func escape(words string) string { return html.EscapeString(text.Printable(words)) }

func (p *page) text(x, baseline float64, class, words string) {
	p.add(`<text x="%.1f" y="%.1f" class="%s">%s</text>`, x, baseline, class, escape(words))
}

func (p *page) line(height float64, class, words string) {
	p.text(margin, p.y+height*2/3, class, words)
	p.y += height
}

func (p *page) rect(b box, fill, tooltip string) {
	shape := fmt.Sprintf(`<rect x="%.2f" y="%.2f" width="%.2f" height="%.2f" fill="%s"`, b.x, b.y, b.width, b.height, fill)
	if tooltip == "" {
		p.add("%s/>", shape)
	} else {
		p.add("%s><title>%s</title></rect>", shape, escape(tooltip))
	}
}

// label writes the first of the wordings that fits.
func (p *page) label(b box, class string, wordings ...string) {
	if at := slices.IndexFunc(wordings, func(words string) bool { return widthOf(words)+6 <= b.width }); at >= 0 && b.height >= 13 {
		p.text(b.x+4, b.y+min(b.height/2+4, 14), class, wordings[at])
	}
}

func widthOf(words string) float64 { return float64(charWidth * len([]rune(text.Printable(words)))) }

func (p *page) span(start, end, y, height float64) box {
	return box{left + start/p.length*plotWidth, y, (end - start) / p.length * plotWidth, height}
}

func (p *page) heading(s *history.Summary) {
	p.line(28, "title", fmt.Sprintf("%.60s: %s, %d failed, in %s", s.Job, text.Count(s.Steps, "step"), s.Failed, text.Seconds(p.length)))
	idle := 0.0
	for _, gap := range p.idle {
		idle += gap.end - gap.start
	}
	words := fmt.Sprintf("%s: %.0f%% held, %.0f%% computing. ", text.Count(s.CPUs, "CPU"), 100*s.CPUsHeld(), 100*s.CPUsUsed())
	if s.GPUs > 0 {
		words += fmt.Sprintf("%s: %.0f%% held. ", text.Count(s.GPUs, "GPU"), 100*s.GPUsHeld())
	}
	p.line(20, "quiet", words+fmt.Sprintf("No step ran for %s. Times count from %s UTC.", text.Seconds(idle), p.origin.UTC().Format(time.DateTime)))
	p.y += 10
}

// waits gives a few waits a bar each, and many a curve of their number.
func (p *page) waits() {
	waited := slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return p.span(s.submitted, s.start, 0, 0).width < 2 })
	if len(waited) == 0 {
		return
	}
	p.text(left-8, p.y+13, "row", "waiting")
	if len(waited) > mostWaitsNamed {
		p.queue()
		return
	}
	for _, s := range waited {
		b, words := p.span(s.submitted, s.start, p.y, waitHeight-2), fmt.Sprintf("step %d waited %s", s.Step, text.Seconds(s.WaitSeconds))
		p.rect(b, waitColour, words)
		p.label(b, "", words, fmt.Sprint("step ", s.Step), fmt.Sprint(s.Step))
		p.y += waitHeight
	}
	p.y += 6
}

func (p *page) queue() {
	const height = 44
	counts := p.waiting(plotWidth)
	most := max(1, slices.Max(counts))
	p.text(left-8, p.y+29, "row quiet", fmt.Sprintf("up to %.0f", most))
	p.y += height
	var outline strings.Builder
	for column, count := range counts {
		fmt.Fprintf(&outline, "V%.1fH%d", p.y-count/most*height, left+column+1)
	}
	p.add(`<path d="M%d %.1f%sV%.1fz" fill="%s"/>`, left, p.y, outline.String(), p.y, waitColour)
	p.y += 8
}

func (p *page) plot() {
	rowHeight := min(120, max(18, math.Floor(420/float64(len(p.rows)))))
	top, height := p.y, rowHeight*float64(len(p.rows))
	p.rect(box{left, top, plotWidth, height}, "#fafbfc", "")
	p.axis(top, height)
	for _, gap := range p.idle {
		if b, length := p.span(gap.start, gap.end, top, height), text.Seconds(gap.end-gap.start); b.width >= 1 {
			p.rect(b, idleFill, "no step ran for "+length)
			p.label(b, "quiet", "idle "+length, "idle")
		}
	}
	p.chooseColours()
	bars := p.bars(top, rowHeight)
	for _, bar := range bars {
		p.rect(bar.box, bar.colour, bar.tooltip())
	}
	for index := range len(p.rows) + 1 {
		p.add(`<path d="M%d %.1fh%d" stroke="#475569" stroke-opacity="0.35"/>`, left, top+float64(index)*rowHeight, plotWidth)
	}
	for _, bar := range bars {
		p.label(bar.box, bar.class(), bar.wordings()...)
	}
	for index, row := range p.rows {
		p.text(left-8, top+(float64(index)+0.5)*rowHeight+4, "row", rowName(row.nodes))
	}
	p.y = top + height + 34
}

func rowName(nodes []string) string {
	const longest = 18
	name := []rune(hostlist.Compress(nodes))
	if len(name) > longest { // names differ at their ends
		return "…" + string(name[len(name)-longest+1:])
	}
	return string(name)
}

func (p *page) axis(top, height float64) {
	const mostTicks = 10
	between := p.length / mostTicks
	round := []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800}
	if at, _ := slices.BinarySearch(round, between); at < len(round) {
		between = round[at]
	} else {
		between = 3600 * math.Ceil(between/3600)
	}
	for tick := 0.0; tick*between <= p.length; tick++ {
		x, words := p.span(tick*between, 0, 0, 0).x, fmt.Sprintf("%.4gs", tick*between)
		if p.length > 60 {
			words = text.Clock(time.Duration(tick*between) * time.Second)
		}
		p.add(`<path d="M%.1f %.1fv%.1f" stroke="#e2e6ec"/>`, x, top, height+4)
		p.text(x, top+height+17, "middle", words)
	}
}

// chooseColours goes to the programs that held the most. None is red, yellow or violet, which have meanings.
func (p *page) chooseColours() {
	held := map[string]float64{}
	for _, s := range p.steps {
		if !s.failed() && !s.holdsNothing() {
			held[s.title()] += float64(s.CPUs) * s.RunSeconds
		}
	}
	titles := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b)) })
	p.colours = map[string]string{}
	for index, colour := range []string{"#8ecbf5", "#98db9a", "#72d8cf", "#d9b894", "#c6e07a"}[:min(5, len(titles))] {
		p.colours[titles[index]] = colour
	}
}

func (p *page) legend() {
	x := float64(margin)
	entry := func(fill, words string) {
		p.rect(box{x, p.y, 14, 14}, fill, "")
		p.text(x+19, p.y+11, "", words)
		x += 32 + widthOf(words)
	}
	for _, title := range slices.Sorted(maps.Keys(p.colours)) {
		entry(p.colours[title], fmt.Sprintf("%.14s", title))
	}
	has := func(kind func(step) bool) bool { return slices.ContainsFunc(p.steps, kind) }
	if has(func(s step) bool { return p.colourOf(&s) == otherColour }) {
		entry(otherColour, "others")
	}
	if has(func(s step) bool { return p.colourOf(&s) == overlapColour }) {
		entry(overlapColour, "overlapping")
	}
	entry(failedColour, "failed")
	entry(waitColour, "waiting")
	entry(idleFill, "idle")
	p.y += 20
	p.line(20, "quiet", "A step's height in a row is its part of the CPUs there. What is left blank, no step held.")
	p.y += 12
}
