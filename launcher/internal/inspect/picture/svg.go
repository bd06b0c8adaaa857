// The drawing as an SVG page. It brings its own background, so it reads on light and dark sites.

package picture

import (
	"bufio"
	"fmt"
	"strings"
)

const (
	pageWidth  = 920
	margin     = 24
	innerWidth = pageWidth - 2*margin
	lineHeight = 19
	// A viewer picks the font, so text is measured by the widest that is likely.
	charWidth     = 7.2
	monoCharWidth = 7.3
)

const svgHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
<style>
text { font-size: 13px; font-family: "Segoe UI", Helvetica, Arial, "DejaVu Sans", sans-serif; fill: #1f2937 }
.title { font-size: 19px; font-weight: bold }
.heading { font-size: 14px; font-weight: bold }
.node { font-weight: bold }
.warning { font-size: 14px; font-weight: bold; fill: #b45309 }
.quiet { fill: #5b6675 }
.part { font-size: 12px; font-weight: bold; fill: #475569 }
.small { font-size: 11px; fill: #5b6675 }
.cpu { font-size: 8px; fill: #3f4a5a }
.rank { font-size: 13px; font-weight: bold; text-anchor: middle }
.chip { font-size: 11px; text-anchor: middle }
.mono { font-size: 12px; font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace }
</style>
<defs>
<pattern id="held" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="6" height="6" fill="#fdeeee"/><rect width="2" height="6" fill="#f3bcbc"/></pattern>
<pattern id="overlapped" width="6" height="6" patternUnits="userSpaceOnUse"><rect width="6" height="6" fill="#fff5f5"/><circle cx="3" cy="3" r="1.1" fill="#f3bcbc"/></pattern>
<pattern id="outside" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(-45)"><rect width="6" height="6" fill="#c5ccd6"/><rect width="1" height="6" fill="#b0b9c6"/></pattern>
</defs>
<rect width="%[1]d" height="%[2]d" rx="10" fill="#ffffff"/>
`

// canvas collects shapes. Each method that draws a block takes its top and returns its bottom.
type canvas struct {
	strings.Builder
}

type box struct {
	x, y, width, height int
}

func writeSVG(out *bufio.Writer, d drawing) {
	var c canvas
	c.text(margin, margin+16, "title", d.title)
	y := margin + 22
	for _, node := range d.nodes {
		y = c.node(y+14, node)
	}
	y = c.paragraphs(y, margin, "quiet", d.undrawn)
	y = c.legend(y+14, d.legend)
	y = c.table(y+10, d.table)
	y = c.list(y, "heading", "Why", d.reasons)
	y = c.list(y, "warning", "Likely mistakes", d.mistakes)
	_, _ = fmt.Fprintf(out, svgHead+"%[4]s</svg>\n", pageWidth, y+margin, escapeXML(d.title), c.String())
}

func escapeXML(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

func (c *canvas) add(format string, values ...any) { _, _ = fmt.Fprintf(c, format+"\n", values...) }

func (c *canvas) text(x, baseline int, class, text string) {
	c.add(`<text x="%d" y="%d" class="%s">%s</text>`, x, baseline, class, escapeXML(text))
}

func (c *canvas) rect(b box, radius int, fill, stroke string) {
	c.add(`<rect x="%d" y="%d" width="%d" height="%d" rx="%d" fill="%s" stroke="%s"/>`, b.x, b.y, b.width, b.height, radius, fill, stroke)
}

func textWidth(text string) int { return int(float64(length(text)) * charWidth) }

func charsIn(width int, each float64) int { return int(float64(width) / each) }

func (c *canvas) paragraphs(y, x int, class string, texts []string) int {
	for _, text := range texts {
		for _, line := range wrap(text, charsIn(pageWidth-margin-x, charWidth)) {
			y += lineHeight
			c.text(x, y, class, line)
		}
	}
	return y
}

func (c *canvas) list(y int, class, heading string, entries []string) int {
	if len(entries) > 0 {
		y += lineHeight + 10
		c.text(margin, y, class, heading)
	}
	for _, entry := range entries {
		c.add(`<circle cx="%d" cy="%d" r="2" fill="#5b6675"/>`, margin+5, y+lineHeight-4)
		y = c.paragraphs(y, margin+16, "entry", []string{entry})
	}
	return y
}

func (c *canvas) legend(y int, states []state) int {
	const swatch = 16
	x := margin
	for _, s := range states {
		if s == manyRanks {
			continue // each node has its own key to those
		}
		meaning := s.meaning()
		if s == oneRank {
			meaning = "a rank's thread (small: CPU id)"
		}
		width := swatch + 6 + textWidth(meaning) + 14
		if x+width > pageWidth-margin {
			x, y = margin, y+swatch+8
		}
		c.rect(box{x, y, swatch, swatch}, 3, fillOf(cell{state: s}), cellEdge)
		c.text(x+swatch+6, y+13, "quiet", meaning)
		x += width
	}
	return y + swatch
}

func (c *canvas) table(y int, table foldedTable) int {
	for _, line := range table.lines(charsIn(innerWidth, monoCharWidth)) {
		y += lineHeight - 2
		c.add(`<text x="%d" y="%d" class="mono" xml:space="preserve">%s</text>`, margin, y, escapeXML(line))
	}
	return y
}
