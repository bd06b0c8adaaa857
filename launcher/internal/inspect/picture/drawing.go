// What a drawing shows, apart from how: the terminal and the SVG are both made from this.

package picture

import (
	"fmt"
	"slices"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/text"
)

const (
	mostNodeDrawings = 6
	longestHostList  = 60
)

// drawing holds only printable text.
type drawing struct {
	title             string
	nodes             []nodeDrawing
	undrawn           []string // a sentence for each kind of node that has no drawing
	legend            []state
	table             foldedTable
	reasons, mistakes []string
}

type nodeDrawing struct {
	name, summary string
	sockets       []socket
	notes         []string
}

func compose(scene Scene) drawing {
	used, busy, idle := sortStates(statesOf(scene))
	d := drawing{
		title:    title(scene, used),
		table:    foldTable(tasksByRank(scene)),
		reasons:  allPrintable(scene.Explanation.Reasons),
		mistakes: allPrintable(scene.Explanation.Mistakes),
	}
	d.addNodes(fold(used), "with ranks")
	d.addNodes(fold(busy), "with other steps only")
	if len(idle) > 0 {
		d.undrawn = append(d.undrawn, "Idle: "+hosts(idle))
	}
	d.legend = statesIn(d.nodes)
	return d
}

func sortStates(states []nodeState) (used, busy, idle []*nodeState) {
	for index := range states {
		switch s := &states[index]; {
		case len(s.tasks) > 0:
			used = append(used, s)
		case s.idle():
			idle = append(idle, s)
		default:
			busy = append(busy, s)
		}
	}
	return used, busy, idle
}

func title(scene Scene, used []*nodeState) string {
	cpus, gpus := 0, 0
	for _, s := range used {
		cpus, gpus = cpus+s.cpus.step.Len(), gpus+s.gpus.step.Len()
	}
	line := fmt.Sprintf("%s on %s, with %s", text.Count(scene.Plan.Tasks, "task"), text.Count(len(used), "node"), text.Count(cpus, "CPU"))
	if gpus > 0 {
		line += " and " + text.Count(gpus, "GPU")
	}
	return line
}

func (d *drawing) addNodes(groups [][]*nodeState, kind string) {
	room := min(mostNodeDrawings-len(d.nodes), len(groups))
	for _, group := range groups[:room] {
		d.nodes = append(d.nodes, drawGroup(group))
	}
	if rest := slices.Concat(groups[room:]...); len(rest) > 0 {
		d.undrawn = append(d.undrawn, fmt.Sprintf("Not drawn: %s %s, in %s: %s",
			text.Count(len(rest), "more node"), kind, text.Count(len(groups)-room, "layout"), hosts(rest)))
	}
}

func drawGroup(group []*nodeState) nodeDrawing {
	first := group[0]
	cpus, legend := cpuCells(first)
	node := nodeDrawing{name: hosts(group), summary: summary(first), sockets: arrange(first, cpus), notes: legend}
	node.notes = append(node.notes, overlaps(first)...)
	if len(group) > 1 {
		node.summary = fmt.Sprintf("%d nodes alike; %s has %s", len(group), text.Printable(first.Name), node.summary)
		node.notes = append(node.notes, likewise(group[1:])...)
	}
	return node
}

func summary(s *nodeState) string {
	if len(s.tasks) == 0 {
		return "no rank"
	}
	return rankList(s.ranks()) + bindingPhrase(s.binding)
}

func bindingPhrase(mode engine.CPUBindMode) string {
	const toNUMA = ", bound to NUMA nodes"
	return map[engine.CPUBindMode]string{
		engine.BindNone: ", unbound", engine.BindCPUList: ", bound as listed", engine.BindAuto: ", bound to even shares",
		engine.BindThreads: ", bound to threads", engine.BindCores: ", bound to cores", engine.BindSockets: ", bound to sockets",
		engine.BindNUMA: toNUMA, engine.BindNUMAList: toNUMA, engine.BindNUMAByRank: toNUMA,
	}[mode]
}

// overlaps tells of the other steps that this step's cells cover up.
func overlaps(s *nodeState) (notes []string) {
	if both := s.cpus.step.Intersect(s.cpus.others()); !both.Empty() {
		notes = append(notes, "Other steps are also on CPU "+clip(shortList(both), longestHostList))
	}
	if both := s.gpus.step.Intersect(s.gpus.others()); !both.Empty() {
		notes = append(notes, "Other steps are also on GPU "+placedTask{&engine.Task{GPUs: both}, s.Node}.gpuList(gpuLabel))
	}
	return notes
}

// likewise gives the ranks of the second and the last node, which shows the pattern.
func likewise(rest []*nodeState) []string {
	if len(rest[0].tasks) == 0 {
		return nil
	}
	has := func(s *nodeState) string { return text.Printable(s.Name) + " has " + rankList(s.ranks()) }
	text := "Likewise, " + has(rest[0])
	if len(rest) > 2 {
		text += "; " + ellipsis
	}
	if len(rest) > 1 {
		text += "; " + has(rest[len(rest)-1])
	}
	return []string{text}
}

func hosts(states []*nodeState) string {
	names := make([]string, len(states))
	for index, s := range states {
		names[index] = s.Name
	}
	return clip(text.Printable(hostlist.Compress(names)), longestHostList)
}

func allPrintable(lines []string) (safe []string) {
	for _, line := range lines {
		safe = append(safe, text.Printable(line))
	}
	return safe
}

// statesIn lists the states that occur, so that the legend explains nothing else.
func statesIn(nodes []nodeDrawing) (states []state) {
	for _, node := range nodes {
		for _, part := range node.domains() {
			for _, c := range slices.Concat(slices.Concat(part.cores...), part.gpus) {
				states = append(states, c.state)
			}
		}
	}
	slices.Sort(states)
	return slices.Compact(states)
}
