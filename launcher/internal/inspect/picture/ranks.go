// The plan rank by rank: the full table, JSON, and the folded table under a drawing.

package picture

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/sys/text"
)

const (
	longestFoldedTable = 16 // rows
	rowsBeforeFold     = 8
	rowsAfterFold      = 2
	columnGap          = "  "
)

type placedTask struct {
	*engine.Task
	node *engine.Node
}

func tasksByRank(scene Scene) []placedTask {
	tasks := make([]placedTask, 0, scene.Plan.Tasks)
	for _, part := range scene.Plan.Nodes {
		for local := range part.Tasks {
			tasks = append(tasks, placedTask{&part.Tasks[local], &scene.Allocation.Nodes[part.Index]})
		}
	}
	slices.SortFunc(tasks, func(a, b placedTask) int { return a.Rank - b.Rank })
	return tasks
}

// gpuList names the task's GPUs, each by the given rule.
func (t placedTask) gpuList(name func(*topology.Machine, int) string) string {
	var names []string
	for id := range t.GPUs.All() {
		names = append(names, name(t.node.Machine, id))
	}
	return strings.Join(names, ",")
}

func gpuToken(machine *topology.Machine, id int) string { return machine.GPUs[id].Token }

// gpuLabel is the index that the user knows a GPU by, or its position where its token is a UUID.
func gpuLabel(machine *topology.Machine, id int) string {
	if token := gpuToken(machine, id); token != "" && len(token) <= 4 {
		return text.Printable(token)
	}
	return strconv.Itoa(id)
}

func (t placedTask) boundLike(other placedTask) bool {
	return t.node == other.node && t.CPUs.Equal(other.CPUs) && t.GPUs.Equal(other.GPUs) && t.Memory.Equal(other.Memory)
}

func hasGPUs(t placedTask) bool   { return !t.GPUs.Empty() }
func hasMemory(t placedTask) bool { return !t.Memory.Empty() }

func writeJSON(out *bufio.Writer, scene Scene) {
	separator := ""
	_, _ = out.WriteString(`{"tasks": [`)
	for _, task := range tasksByRank(scene) {
		_, _ = fmt.Fprintf(out, "%s\n  "+`{"rank": %d, "node": %s, "cpus": "%s", "gpus": %s}`,
			separator, task.Rank, asJSON(task.node.Name), task.CPUs, asJSON(task.gpuList(gpuToken)))
		separator = ","
	}
	_, _ = fmt.Fprintf(out, "\n ],\n \"reasons\": %s,\n \"mistakes\": %s}\n",
		asJSON(append([]string{}, scene.Explanation.Reasons...)), asJSON(append([]string{}, scene.Explanation.Mistakes...)))
}

func asJSON[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // cannot fail for strings
	return text
}

// writeTable makes each row twice, to measure it and to print it, rather than keep a million of them.
func writeTable(out *bufio.Writer, scene Scene) {
	tasks, heading := tasksByRank(scene), []string{"RANK", "NODE", "CPUS", "GPUS"}
	if slices.ContainsFunc(tasks, hasMemory) {
		heading = append(heading, "MEMORY")
	}
	row := func(t placedTask) []string {
		return []string{strconv.Itoa(t.Rank), text.Printable(t.node.Name), t.CPUs.String(),
			cmp.Or(text.Printable(t.gpuList(gpuToken)), text.Nothing), cmp.Or(t.Memory.String(), text.Nothing)}[:len(heading)]
	}
	widths := widen(make([]int, len(heading)), heading)
	for _, task := range tasks {
		widen(widths, row(task))
	}
	_, _ = out.WriteString(align(heading, widths) + "\n")
	for _, task := range tasks {
		_, _ = out.WriteString(align(row(task), widths) + "\n")
	}
}

func widen(widths []int, row []string) []int {
	for column, text := range row {
		widths[column] = max(widths[column], length(text))
	}
	return widths
}

func align(row []string, widths []int) string {
	var line strings.Builder
	for column, text := range row {
		line.WriteString(pad(clip(text, widths[column]), widths[column]) + columnGap)
	}
	return strings.TrimRight(line.String(), " ")
}

// foldedTable gives neighbouring ranks with one binding one row, and leaves out the middle of a long table.
type foldedTable struct {
	rows   [][]string // the heading comes first
	hidden int        // ranks left out after rowsBeforeFold
}

func foldTable(tasks []placedTask) (table foldedTable) {
	runs := alikeRuns(tasks)
	if len(runs) > longestFoldedTable {
		table.hidden = runs[len(runs)-rowsAfterFold][0].Rank - runs[rowsBeforeFold][0].Rank
		runs = slices.Delete(runs, rowsBeforeFold, len(runs)-rowsAfterFold)
	}
	table.rows = [][]string{{"RANK", "NODE", "CPUS", "GPUS", "MEMORY"}}
	for _, run := range runs {
		first := run[0]
		table.rows = append(table.rows, []string{span(first.Rank, run[len(run)-1].Rank), text.Printable(first.node.Name),
			shortList(first.CPUs), cmp.Or(first.gpuList(gpuLabel), text.Nothing), cmp.Or(shortList(first.Memory), text.Nothing)})
	}
	table.dropUnless(4, slices.ContainsFunc(tasks, hasMemory))
	table.dropUnless(3, slices.ContainsFunc(tasks, hasGPUs))
	return table
}

func alikeRuns(tasks []placedTask) (runs [][]placedTask) {
	for start, end := 0, 1; start < len(tasks); end++ {
		if end == len(tasks) || !tasks[end].boundLike(tasks[start]) {
			runs, start = append(runs, tasks[start:end]), end
		}
	}
	return runs
}

// shortList is the kernel's format, unless that is long.
func shortList(ids idset.Set) string {
	if text := ids.String(); len(text) <= 30 {
		return text
	}
	return strides(ids.IDs())
}

func (t foldedTable) dropUnless(column int, used bool) {
	for index := 0; index < len(t.rows) && !used; index++ {
		t.rows[index] = slices.Delete(t.rows[index], column, column+1)
	}
}

func (t foldedTable) lines(width int) (lines []string) {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		widen(widths, row)
	}
	narrow(widths, width-len(columnGap)*(len(widths)-1))
	for index, row := range t.rows {
		lines = append(lines, align(row, widths))
		if index == rowsBeforeFold && t.hidden > 0 {
			lines = append(lines, wrap(fmt.Sprintf("... %d more ranks; --dry-run=table lists all", t.hidden), width)...)
		}
	}
	return lines
}

// narrow takes from the widest column until all fit.
func narrow(widths []int, room int) {
	for _, width := range widths {
		room -= width
	}
	for ; room < 0; room++ {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
}
