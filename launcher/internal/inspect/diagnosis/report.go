package diagnosis

// This file words --report: how the ranks' use was spread.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/sys/text"
)

// Run is what is known of an ended step.
type Run struct {
	Name    string // such as "step 4711.3"
	Elapsed time.Duration
	Nodes   []NodeRun
	Failed  bool
	Exits   []Exit
}

// NodeRun is a step's time on one node.
type NodeRun struct {
	Name    string
	Profile probe.Profile
}

// Exit is what an ended rank has used.
type Exit struct {
	Rank         int
	Node         string
	CPUTime      time.Duration
	PeakMemoryKB int64
}

// Report words a run.
func Report(run *Run) string {
	run.countDescendants()
	run.splitIntoWorkers()
	var out strings.Builder
	fmt.Fprintf(&out, "report on %s: %s on %s for %s\n", text.Printable(run.Name), text.Count(len(run.Exits), "rank"),
		shorten(nodeList(each(run.Nodes, func(node NodeRun) string { return node.Name })), 60), text.Seconds(run.Elapsed.Seconds()))
	if len(run.Exits) == 0 {
		return out.String()
	}
	rows := [][]string{
		{"", "LEAST", "MEDIAN", "MOST", "TOTAL"},
		extremes("CPU time", run.Exits, func(e Exit) time.Duration { return e.CPUTime }, seconds),
	}
	if measured := slices.DeleteFunc(slices.Clone(run.Exits), func(e Exit) bool { return e.PeakMemoryKB == 0 }); len(measured) > 0 {
		rows = append(rows, extremes("peak memory", measured, func(e Exit) int64 { return e.PeakMemoryKB }, text.Memory))
	}
	out.WriteString(text.Table(rows))
	for _, finding := range run.findings() {
		fmt.Fprintf(&out, "finding: %s.\n  %s.\n", finding.what, finding.remedy)
	}
	return out.String()
}

func seconds(span time.Duration) string { return text.Seconds(span.Seconds()) }

// countDescendants adds what only the samples have seen. The kernel's figures leave out children that were not waited
// for, and give the largest process's peak in place of the sum.
func (r *Run) countDescendants() {
	seen := map[int]probe.RankProfile{}
	for _, node := range r.Nodes {
		for _, rank := range node.Profile.Ranks {
			seen[rank.Rank] = rank
		}
	}
	for index := range r.Exits {
		exit := &r.Exits[index]
		exit.CPUTime = max(exit.CPUTime, seen[exit.Rank].CPUTime)
	}
}

// splitIntoWorkers puts the workers that have a RANK of their own in the place of their tasks.
func (r *Run) splitIntoWorkers() {
	workers := map[int][]probe.WorkerProfile{}
	for _, node := range r.Nodes {
		for _, rank := range node.Profile.Ranks {
			workers[rank.Rank] = rank.Workers
		}
	}
	var exits []Exit
	for _, exit := range r.Exits {
		if len(workers[exit.Rank]) == 0 {
			exits = append(exits, exit)
		}
		for _, worker := range workers[exit.Rank] {
			exit.Rank, exit.CPUTime, exit.PeakMemoryKB = worker.Rank, worker.CPUTime, worker.PeakMemoryKB
			exits = append(exits, exit)
		}
	}
	r.Exits = exits
}

func sortedBy[N ~int64](exits []Exit, of func(Exit) N) []Exit {
	return slices.SortedFunc(slices.Values(exits), func(a, b Exit) int { return cmp.Or(cmp.Compare(of(a), of(b)), a.Rank-b.Rank) })
}

func extremes[N ~int64](name string, exits []Exit, of func(Exit) N, word func(N) string) []string {
	sorted := sortedBy(exits, of)
	var total N
	for _, exit := range exits {
		total += of(exit)
	}
	named := func(exit Exit) string { return fmt.Sprintf("%s (%s)", word(of(exit)), exit.who()) }
	return []string{name, named(sorted[0]), word(of(sorted[len(sorted)/2])), named(sorted[len(sorted)-1]), word(total)}
}

func (e Exit) who() string { return fmt.Sprintf("rank %d on %s", e.Rank, text.Printable(e.Node)) }
