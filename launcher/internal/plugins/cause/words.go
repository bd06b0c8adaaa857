package cause

// This file words a finding, in at most ten lines.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

const (
	mostRivals = 4
	listWidth  = 60
)

// describe gets all witnesses, and the step's number of tasks.
func (f finding) describe(all []witness, tasks int) []string {
	first := f.first[0]
	how := first.Ending.String()
	var lines []string
	switch {
	case f.unsure:
		lines = []string{"cannot tell which rank failed first; the earliest were:"}
		for _, w := range f.first[:min(len(f.first), mostRivals)] {
			lines = append(lines, fmt.Sprintf("  %s, after %s: %s", w.who(), seconds(w.since()), w.Ending))
			if w.Message.Key != "" {
				lines = append(lines, "    | "+w.Message.Key)
			}
		}
	case len(f.first) == 1:
		lines = quote("failed first: "+first.who()+": "+how, first)
	case len(f.first) == len(all) && len(distinct(all, func(w witness) int { return w.Task })) == tasks:
		lines = quote(fmt.Sprintf("all %d ranks failed alike: %s", len(all), how), first)
	default:
		lines = quote(fmt.Sprintf("%s on %s failed alike: %s", rankList(f.first), shorten(hostlist.Compress(f.nodes())), how), first)
	}
	return append(lines, followers(f.first, all)...)
}

func quote(heading string, w witness) []string {
	lines := []string{heading}
	for _, line := range w.Message.Lines {
		lines = append(lines, "  | "+line)
	}
	return lines
}

// followers is one line, or none.
func followers(first, all []witness) []string {
	named := map[[2]int]bool{}
	for _, w := range first {
		named[[2]int{w.Task, w.Rank}] = true
	}
	others := where(all, func(w witness) bool { return !named[[2]int{w.Task, w.Rank}] })
	var parts []string
	if later := where(others, func(w witness) bool { return w.Ending.own() }); len(later) > 0 {
		parts = append(parts, "failed later: "+rankList(later))
	}
	if stopped := where(others, func(w witness) bool { return !w.Ending.own() }); len(stopped) > 0 {
		parts = append(parts, "killed as the step was ended: "+rankList(stopped))
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{text.Count(len(others), "other") + " followed; " + strings.Join(parts, "; ")}
}

func (f finding) nodes() []string { return distinct(f.first, func(w witness) string { return w.Node }) }

func (w witness) who() string {
	if w.Rank != w.Task {
		return fmt.Sprintf("rank %d on %s (in task %d)", w.Rank, w.Node, w.Task)
	}
	return fmt.Sprintf("rank %d on %s", w.Rank, w.Node)
}

// since is the time of the first sign of its failure.
func (w witness) since() time.Duration {
	if w.Message.Severity == fatal {
		return min(w.Message.At, w.Ending.At)
	}
	return w.Ending.At
}

func seconds(span time.Duration) string { return text.Seconds(max(span, 0).Seconds()) }

func rankList(witnesses []witness) string {
	ranks := text.Runs(distinct(witnesses, func(w witness) int { return w.Rank }))
	if len(witnesses) == 1 {
		return "rank " + ranks
	}
	return fmt.Sprintf("%d ranks (%s)", len(witnesses), shorten(ranks))
}

func shorten(list string) string {
	if len(list) > listWidth {
		return list[:strings.LastIndexByte(list[:listWidth], ',')+1] + "..."
	}
	return list
}

func distinct[T int | string](witnesses []witness, of func(witness) T) (values []T) {
	for _, w := range witnesses {
		values = append(values, of(w))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// failure is the finding for the history, and for whoever decides on another try.
func (f finding) failure() *protocol.Failure {
	first := f.first[0]
	failure := &protocol.Failure{Cause: first.Ending.String(), Lines: first.Message.Lines}
	if nodes := f.nodes(); len(nodes) == 1 {
		failure.Node = nodes[0]
	}
	switch {
	case f.unsure:
		failure.Cause, failure.Lines = "cannot tell which rank failed first", nil
	case len(f.first) > 1:
		failure.Cause = fmt.Sprintf("%d ranks failed alike: %s", len(f.first), failure.Cause)
	default:
		failure.Rank, failure.Task = &first.Rank, &first.Task
	}
	return failure
}

func describeLoss(lost *engine.NodePlan, all []witness) (*protocol.Failure, []string) {
	failure := &protocol.Failure{Node: lost.Node, Cause: "node lost"}
	var tasks []witness
	for _, rank := range protocol.Ranks(lost) {
		tasks = append(tasks, witness{Rank: rank, Task: rank})
	}
	if len(tasks) == 1 {
		failure.Rank, failure.Task = &tasks[0].Rank, &tasks[0].Task
	}
	return failure, append([]string{fmt.Sprintf("failed first: %s on %s: %s", rankList(tasks), lost.Node, failure.Cause)}, followers(tasks, all)...)
}

// describeSuspect words another plugin's verdict, and adds the suspect's last error to it.
func describeSuspect(failure *protocol.Failure, all []witness) []string {
	if failure.Rank == nil && failure.Node == "" {
		return []string{"cannot tell which rank failed first: " + failure.Cause}
	} else if failure.Rank == nil {
		return []string{"failed first: ranks on " + failure.Node + ": " + failure.Cause}
	}
	suspect := witness{Rank: *failure.Rank, Task: *failure.Task, Node: failure.Node}
	if at := slices.IndexFunc(all, func(w witness) bool { return w.Rank == suspect.Rank && w.Task == suspect.Task }); at >= 0 && all[at].Message.Severity == fatal {
		suspect.Message, failure.Lines = all[at].Message, all[at].Message.Lines
	}
	return append(quote("failed first: "+suspect.who()+": "+failure.Cause, suspect), followers([]witness{suspect}, all)...)
}
