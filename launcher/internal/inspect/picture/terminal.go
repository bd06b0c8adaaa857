// The drawing as text. It is plain ASCII, so it survives any locale and log viewer.

package picture

import (
	"bufio"
	"slices"
	"strings"
)

const (
	frameWidth     = len("|  |")
	longestCPUList = 16
)

type terminal struct {
	out *bufio.Writer
	Style
}

// ink is text that may hold colour codes, with the columns that it takes.
type ink struct {
	text  string
	width int
}

func plain(text string) ink { return ink{text, length(text)} }

func (i ink) plus(other ink) ink { return ink{i.text + other.text, i.width + other.width} }

func (t terminal) paint(code, text string) ink {
	if !t.Color || code == "" {
		return plain(text)
	}
	return ink{"\x1b[" + code + "m" + text + "\x1b[0m", length(text)}
}

func (t terminal) line(text string) { _, _ = t.out.WriteString(text + "\n") }

func (t terminal) draw(d drawing) {
	t.paragraph(ansiBold, "", d.title)
	for _, node := range d.nodes {
		t.line("")
		t.node(node)
	}
	t.line("")
	for _, sentence := range d.undrawn {
		t.paragraph("", "", sentence)
	}
	t.legend(d.legend)
	t.line("")
	for _, line := range d.table.lines(t.Width) {
		t.line(line)
	}
	t.list(ansiBold, "Why", "- ", d.reasons)
	t.list(ansiYellow, "Likely mistakes", "! ", d.mistakes)
}

func (t terminal) paragraph(code, bullet, text string) {
	for _, line := range wrap(text, t.Width-len(bullet)) {
		t.line(bullet + t.paint(code, line).text)
		bullet = spaces(len(bullet))
	}
}

func (t terminal) list(code, heading, bullet string, entries []string) {
	if len(entries) > 0 {
		t.line("\n" + t.paint(code, heading).text)
	}
	for _, entry := range entries {
		t.paragraph("", bullet, entry)
	}
}

func (t terminal) legend(states []state) {
	entries := []ink{plain("A column is a core.")}
	for _, s := range states {
		if s != manyRanks { // each node has its own key to those
			entries = append(entries, t.paint(ansiOf(cell{state: s}), s.symbol()).plus(plain(" "+s.meaning())))
		}
	}
	for _, line := range flow(entries, "   ", t.Width) {
		t.line(line.text)
	}
}

// flow puts as many entries on a line as fit.
func flow(entries []ink, between string, width int) (lines []ink) {
	for _, entry := range entries {
		if last := len(lines) - 1; last >= 0 && lines[last].width+len(between)+entry.width <= width {
			lines[last] = lines[last].plus(plain(between)).plus(entry)
		} else {
			lines = append(lines, entry)
		}
	}
	return lines
}

func (t terminal) node(node nodeDrawing) {
	t.paragraph(ansiBold, "", node.name+": "+node.summary)
	layout, inner := fitGrid(node, t.Width-frameWidth), 0
	bodies := make([][]ink, len(node.sockets))
	for index, s := range node.sockets {
		for _, part := range s.domains {
			bodies[index] = append(bodies[index], t.domain(part, layout)...)
		}
		for _, line := range bodies[index] {
			inner = max(inner, line.width, len(s.title)+2)
		}
	}
	for index, s := range node.sockets {
		t.frame(s.title, bodies[index], inner)
	}
	t.line(t.paint(ansiFaint, "+"+strings.Repeat("-", inner+2)+"+").text)
	for _, note := range node.notes {
		t.paragraph("", "  ", note)
	}
}

func (t terminal) frame(title string, body []ink, inner int) {
	side := t.paint(ansiFaint, "|").text
	t.line(t.paint(ansiFaint, "+-").text + " " + title + " " + t.paint(ansiFaint, strings.Repeat("-", inner-len(title)-1)+"+").text)
	for _, line := range body {
		t.line(side + " " + line.text + spaces(inner-line.width) + " " + side)
	}
}

// grid is the columns of a node's drawing: "NUMA 0 ", "CPU 0-7 " and the cores.
type grid struct {
	width, gutter, cpuList, cell, cores int
}

// fitGrid tries ever shorter rows, since a row's list of CPUs takes room too.
func fitGrid(node nodeDrawing, width int) grid {
	cores, label := node.extent()
	g := grid{width: width, cell: label + 1}
	for _, part := range node.domains() {
		g.gutter = max(g.gutter, len(part.title)+2)
	}
	for most := min(cores, width/g.cell); ; most = g.cores - 1 {
		g.cores = perRow(cores, most)
		g.cpuList = longestRowName(node, g.cores)
		if g.cores == 1 || g.used() <= width {
			break
		}
	}
	g.cell++
	if g.cell > 3 || g.used() > width { // single digits read better with more air
		g.cell--
	}
	return g
}

func (g grid) used() int { return g.gutter + g.cpuList + g.cores*g.cell }

func longestRowName(node nodeDrawing, perRow int) (longest int) {
	for _, part := range node.domains() {
		for cores := range slices.Chunk(part.cores, perRow) {
			for _, row := range threadRows(cores) {
				longest = max(longest, len(rowName(row))+1)
			}
		}
	}
	return longest
}

func rowName(row []*cell) string {
	var ids []int
	for _, thread := range row {
		if thread != nil {
			ids = append(ids, thread.id)
		}
	}
	return "CPU " + clip(strides(ids), longestCPUList)
}

func (t terminal) domain(part domain, g grid) (lines []ink) {
	for cores := range slices.Chunk(part.cores, g.cores) {
		for thread, row := range threadRows(cores) {
			name := rowName(row)
			if thread > 0 { // so that each word CPU starts a new row of cores
				name = strings.Replace(name, "CPU", "   ", 1)
			}
			lines = append(lines, t.paint(ansiFaint, pad(name, g.cpuList)).plus(t.threads(row, g.cell)))
		}
	}
	lines = append(lines, t.chips(part.gpus, g.width-g.gutter)...)
	for index, title := 0, part.title; index < len(lines); index, title = index+1, "" {
		lines[index] = plain(pad(title, g.gutter)).plus(lines[index])
	}
	return lines
}

// threads paints each run of one colour at once, which shows a rank as a bar.
func (t terminal) threads(row []*cell, width int) (line ink) {
	run, code := "", ""
	for _, thread := range row {
		label, next := "", ""
		if thread != nil {
			label, next = thread.label, ansiOf(*thread)
		}
		if next != code {
			line, run, code = line.plus(t.paint(code, run)), "", next
		}
		run += spaces(width-len(label)) + label
	}
	return line.plus(t.paint(code, run))
}

func (t terminal) chips(gpus []cell, width int) []ink {
	chips := make([]ink, len(gpus))
	for index, gpu := range gpus {
		chips[index] = t.paint(ansiOf(gpu), "["+clip(gpu.name+": "+gpu.label, width-2)+"]")
	}
	return flow(chips, " ", width)
}
