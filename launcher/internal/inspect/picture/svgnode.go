// One node of the SVG page: sockets side by side, NUMA nodes inside them, and a tile for each core.

package picture

import "slices"

const (
	gap          = 8
	coreGap      = 4
	threadHeight = 28
	widestCore   = 56
	chipHeight   = 22
	titleHeight  = 22
	cellEdge     = "#94a3b8"
)

// tiling is how a node's cores fill a row.
type tiling struct {
	cores, pitch int
}

func (c *canvas) node(y int, node nodeDrawing) int {
	y = c.paragraphs(y, margin, "node", []string{node.name + ": " + node.summary}) + 2
	columns := min(len(slices.DeleteFunc(slices.Clone(node.sockets), func(s socket) bool { return s.cpus.Empty() })), 2)
	width := (innerWidth+gap)/max(columns, 1) - gap
	tiles := fitTiles(node, width-4*gap)
	for row := range slices.Chunk(node.sockets, max(columns, 1)) {
		y = c.socketRow(y+gap, width, row, tiles)
	}
	return c.paragraphs(y, margin, "quiet", node.notes)
}

func fitTiles(node nodeDrawing, width int) tiling {
	cores, label := node.extent()
	cores = perRow(cores, (width+coreGap)/(max(label*9+8, 28)+coreGap))
	return tiling{cores, min((width+coreGap)/cores, widestCore)}
}

// socketRow draws the contents aside first, since their height decides that of the panels beneath them.
func (c *canvas) socketRow(top, width int, sockets []socket, tiles tiling) (bottom int) {
	var contents canvas
	for column, s := range sockets {
		x, y := margin+column*(width+gap), top+titleHeight+2
		contents.text(x+gap+2, top+17, "part", s.title)
		for _, part := range s.domains {
			y = contents.domain(box{x: x + gap, y: y, width: width - 2*gap}, part, tiles) + gap
		}
		bottom = max(bottom, y)
	}
	for column := range sockets {
		c.rect(box{margin + column*(width+gap), top, width, bottom - top}, 8, "#e9eef4", "#cbd5e1")
	}
	c.WriteString(contents.String())
	return bottom
}

func (c *canvas) domain(area box, part domain, tiles tiling) int {
	var contents canvas
	y := area.y + gap
	if len(part.cores) > 0 {
		contents.text(area.x+gap, area.y+15, "small", part.title)
		y = area.y + titleHeight
	}
	for cores := range slices.Chunk(part.cores, tiles.cores) {
		for column, threads := range cores {
			contents.core(box{area.x + gap + column*tiles.pitch, y, tiles.pitch - coreGap, threadHeight}, threads)
		}
		y += len(threadRows(cores))*threadHeight + gap
	}
	y = contents.chips(box{x: area.x + gap, y: y, width: area.width - 2*gap}, part.gpus)
	area.height = y - area.y
	c.rect(area, 6, "#f8fafc", "#d8e0ea")
	c.WriteString(contents.String())
	return y
}

func (c *canvas) core(first box, threads []cell) {
	for index, thread := range threads {
		b := box{first.x, first.y + index*first.height, first.width, first.height}
		c.rect(b, 0, fillOf(thread), "#e2e8f0")
		c.add(`<text x="%d" y="%d" class="cpu">%d</text>`, b.x+3, b.y+9, thread.id)
		if thread.state.hasRanks() {
			c.text(b.x+b.width/2, b.y+22, "rank", thread.label)
		}
	}
	first.height *= len(threads)
	c.rect(first, 2, "none", cellEdge)
}

func (c *canvas) chips(area box, gpus []cell) int {
	if len(gpus) == 0 {
		return area.y
	}
	x, y := area.x, area.y
	for _, gpu := range gpus {
		text := gpu.name
		if gpu.state.hasRanks() {
			text += ": " + gpu.label
		}
		width := max(textWidth(text)*11/13+10, 90)
		if x > area.x && x+width > area.x+area.width {
			x, y = area.x, y+chipHeight+coreGap
		}
		c.rect(box{x, y, width, chipHeight}, chipHeight/2, fillOf(gpu), cellEdge)
		c.text(x+width/2, y+15, "chip", text)
		x += width + coreGap
	}
	return y + chipHeight + gap
}
