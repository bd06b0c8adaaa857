package diagnosis

// This file folds alike ranks into one row. Ranks are measured against their step's median, not sorted into fixed
// bands, whose edges would split ranks that hardly differ.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/sys/text"
)

const (
	fewRanks  = 4  // get a row each
	mostRows  = 16 // of one step
	listWidth = 22
)

// measure is a figure in which ranks can differ: by half as much again, and by more than its noise.
type measure struct {
	of         func(Rank) float64
	noise      float64
	less, more string
}

const measureCount = 6

func measures() [measureCount]measure {
	return [...]measure{
		{func(r Rank) float64 { return r.CPUPercent }, 25, "less CPU", "more CPU"},
		{func(r Rank) float64 { return float64(r.MemoryKB) }, 16 << 10, "less memory", "more memory"},
		{func(r Rank) float64 { return float64(r.Threads) }, 1, "fewer threads", "more threads"},
		{func(r Rank) float64 { return float64(r.CPUs.Len()) }, 0, "fewer CPUs", "more CPUs"},
		{func(r Rank) float64 { return float64(len(r.GPUs)) }, 0, "fewer GPUs", "more GPUs"},
		{gpuPercent, 25, "less GPU use", "more GPU use"},
	}
}

func gpuPercent(r Rank) (mean float64) {
	for _, gpu := range r.GPUs {
		mean += float64(gpu.Percent) / float64(len(r.GPUs))
	}
	return mean
}

// traits are what the ranks of one row have in common.
type traits struct {
	state probe.State
	sides [measureCount]int // below, near or above the median
}

type row struct {
	traits
	ranks  []Rank
	remark string
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// fold returns the largest row first, and after it the others from the smallest up.
func fold(ranks []Rank) (rows []row) {
	all := each(ranks, func(r Rank) traits { return traits{state: r.State} })
	for index, m := range measures() {
		values := each(ranks, m.of)
		usual := median(values)
		for at, value := range values {
			if low, high := min(value, usual), max(value, usual); high > 1.5*low && high-low > m.noise {
				all[at].sides[index] = cmp.Compare(value, usual)
			}
		}
	}
	position := map[traits]int{}
	for index, like := range all {
		if _, known := position[like]; !known {
			position[like], rows = len(rows), append(rows, row{traits: like})
		}
		rows[position[like]].ranks = append(rows[position[like]].ranks, ranks[index])
	}
	slices.SortStableFunc(rows, func(a, b row) int { return len(a.ranks) - len(b.ranks) })
	usual := rows[len(rows)-1]
	for index := range rows {
		if 2*len(rows[index].ranks) <= len(usual.ranks) {
			rows[index].remark = "<- " + strings.Join(rows[index].differences(usual.traits), ", ")
		}
	}
	return append([]row{usual}, rows[:len(rows)-1]...)
}

func (l traits) differences(usual traits) (words []string) {
	if l.state != usual.state {
		words = append(words, l.state.String())
	}
	for index, m := range measures() {
		if l.sides[index] < usual.sides[index] {
			words = append(words, m.less)
		} else if l.sides[index] > usual.sides[index] {
			words = append(words, m.more)
		}
	}
	return words
}

func unfold(folded []row) (rows []row) {
	for _, group := range folded {
		for index := range group.ranks {
			rows = append(rows, row{group.traits, group.ranks[index : index+1], group.remark})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return compareRanks(a.ranks[0], b.ranks[0]) })
	return rows
}

// Table lists the ranks, with alike ones in one row.
func (s *Survey) Table() string { return s.table(fewRanks) }

// FullTable gives every rank a row.
func (s *Survey) FullTable() string { return s.table(len(s.Ranks)) }

func (s *Survey) table(mostUnfolded int) string {
	cells := [][]string{{"STEP", "RANKS", "NODES", "PID", "STATE", "CPU", "MEMORY", "THREADS", "CPUS", "GPUS", ""}}
	var table, footer strings.Builder
	for _, ranks := range s.comparables() {
		rows := fold(ranks)
		if len(ranks) <= mostUnfolded {
			rows = unfold(rows)
		} else if len(rows) > mostRows {
			fmt.Fprintf(&footer, "%s left out; glaunchctl ranks --all lists every rank\n", text.Count(len(rows)-mostRows, "row"))
			rows = rows[:mostRows]
		}
		for _, row := range rows {
			cells = append(cells, append([]string{row.numbers(func(r Rank) int { return s.Steps[r.Step].ID })}, row.cells()...))
		}
		if step := ranks[0].Step; !s.Steps[step].Item && len(s.gone(step)) > 0 {
			fmt.Fprintf(&footer, "step %d: %s %s\n", s.Steps[step].ID, s.goneList(step), noProcess)
		}
	}
	for line := range strings.Lines(text.Table(cells)) {
		table.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return table.String() + footer.String()
}

// comparables groups the ranks that should be alike: those of each step, and those of many lone tasks or a farm's items.
func (s *Survey) comparables() (groups [][]Rank) {
	var small [][]Rank
	for index, step := range s.Steps {
		if ranks := s.ranksOf(index); len(ranks) > 0 && (step.Item || step.Tasks == 1 && len(ranks) == 1) {
			small = append(small, ranks)
		} else if len(ranks) > 0 {
			groups = append(groups, ranks)
		}
	}
	if len(small) > fewRanks {
		return append(groups, slices.Concat(small...))
	}
	groups = append(groups, small...)
	slices.SortFunc(groups, func(a, b []Rank) int { return a[0].Step - b[0].Step })
	return groups
}

func (r *row) numbers(of func(Rank) int) string {
	return shorten(text.Runs(slices.Compact(slices.Sorted(slices.Values(each(r.ranks, of))))), listWidth)
}

func (r *row) cells() []string {
	numbers, pid := r.numbers(func(r Rank) int { return r.Number }), strconv.Itoa(r.ranks[0].PID)
	if len(r.ranks) > 1 {
		numbers, pid = fmt.Sprintf("%s (%d)", numbers, len(r.ranks)), text.Nothing
	}
	return []string{
		numbers, shorten(nodeList(each(r.ranks, func(r Rank) string { return r.Node })), listWidth), pid, r.state.String(),
		spread(r.ranks, func(r Rank) int { return int(r.CPUPercent + 0.5) }, strconv.Itoa) + "%",
		spread(r.ranks, func(r Rank) int64 { return r.MemoryKB }, text.Memory),
		spread(r.ranks, func(r Rank) int { return r.Threads }, strconv.Itoa),
		r.devices(func(r Rank) string { return r.CPUs.String() }, func(r Rank) int { return r.CPUs.Len() }),
		r.devices(Rank.GPUList, func(r Rank) int { return len(r.GPUs) }) + r.gpuUse(), r.remark,
	}
}

// spread reads as "7" or "5-9".
func spread[T any, N int | int64](values []T, of func(T) N, word func(N) string) string {
	numbers := each(values, of)
	least, most := word(slices.Min(numbers)), word(slices.Max(numbers))
	if least == most {
		return least
	}
	return least + "-" + most
}

// devices names the CPUs or GPUs if all of the row's ranks have the same, and otherwise counts them.
func (r *row) devices(list func(Rank) string, count func(Rank) int) string {
	first := list(r.ranks[0])
	if slices.ContainsFunc(r.ranks, func(rank Rank) bool { return list(rank) != first }) {
		return spread(r.ranks, count, strconv.Itoa) + " each"
	}
	return cmp.Or(shorten(first, listWidth), text.Nothing)
}

// GPUList names the rank's GPUs as its own variable does.
func (r Rank) GPUList() string {
	return strings.Join(each(r.GPUs, func(gpu probe.GPU) string { return gpu.ID }), ",")
}

func (r *row) gpuUse() string {
	var measured []probe.GPU
	for _, rank := range r.ranks {
		measured = append(measured, slices.DeleteFunc(slices.Clone(rank.GPUs), func(gpu probe.GPU) bool { return !gpu.Measured })...)
	}
	if len(measured) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s%%, %s)", spread(measured, func(gpu probe.GPU) int { return gpu.Percent }, strconv.Itoa),
		spread(measured, func(gpu probe.GPU) int64 { return max(gpu.MemoryKB, 1) }, text.Memory))
}
