// Package cause names the rank that failed first. The nodes keep the evidence, and the launcher judges it when a try has ended.
package cause

// This file is the launcher's half.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

const (
	name = "cause"
	// longestStart is how late a node's clock may say that it started, and still be believed.
	longestStart = 250 * time.Millisecond
)

// Launcher sets a failed try's Result.Failure, and prints it. A plugin that ends a try may leave its own suspect there.
func Launcher() step.Plugin { return step.Plugin{Name: name, Begin: begin} }

type inquiry struct {
	started time.Time
	exits   map[int]witness   // by task, as the launcher has heard of them
	told    map[int][]witness // by task, from their nodes, which know more
	aborted map[int]time.Duration
	lost    []int // the nodes' places in the plan
	lostAt  time.Duration
}

func begin(*step.Step) *step.Hooks {
	q := &inquiry{}
	return &step.Hooks{
		Settings: func(t *step.Try) any {
			if !isExplained(t) {
				return nil
			}
			return &struct{}{}
		},
		OnStart: func(*step.Try) {
			*q = inquiry{started: time.Now(), exits: map[int]witness{}, told: map[int][]witness{}, aborted: map[int]time.Duration{}}
		},
		OnExit: q.noteExit, OnNodeFault: q.noteFault, OnMessage: q.noteEvidence, AfterTry: q.conclude,
	}
}

// isExplained spares a lone task, whose own last lines are the explanation.
func isExplained(t *step.Try) bool { return t.Booking.Plan.Tasks > 1 || wantsReport(t) }

func wantsReport(t *step.Try) bool { return t.Request.Plugins.Find("report") != nil }

func (q *inquiry) noteExit(t *step.Try, part int, exit protocol.TaskExit) {
	if exit.Failure() != "" && !t.Stopped {
		end := ending{At: time.Since(q.started), Status: exit.Status, OutOfMemory: exit.OutOfMemory, Stopped: t.IsEnding()}
		q.exits[exit.Rank] = witness{Rank: exit.Rank, Task: exit.Rank, Node: t.NodeName(part), Ending: end}
	}
}

func (q *inquiry) noteFault(t *step.Try, part int, event protocol.Event) {
	if event.Kind == protocol.Lost && !t.Stopped {
		q.lost, q.lostAt = append(q.lost, part), cmp.Or(q.lostAt, time.Since(q.started))
	}
	var task int
	if _, err := fmt.Sscanf(strings.TrimPrefix(event.Error.Text, t.NodeName(part)+": "), "rank %d called MPI_Abort", &task); err == nil {
		q.aborted[task] = time.Since(q.started)
	}
}

// noteEvidence puts a node's times on the launcher's clock. All nodes were told to start at once, so that needs no agreeing clocks.
func (q *inquiry) noteEvidence(t *step.Try, part int, message protocol.PluginMessage) {
	var got evidence
	message.Unpack(&got)
	late := time.Unix(0, got.Started).Sub(q.started)
	if late < 0 || late > longestStart {
		late = 0
	}
	for _, w := range got.Witnesses {
		w.Node, w.Ending.At, w.Message.At = t.NodeName(part), w.Ending.At+late, w.Message.At+late
		q.told[w.Task] = append(q.told[w.Task], w)
	}
}

// witnesses leaves out the tasks that ended after a user or the job had asked for it.
func (q *inquiry) witnesses() (all []witness) {
	for task, exit := range q.exits {
		found := q.told[task]
		if found == nil {
			found = []witness{exit}
		}
		if at, called := q.aborted[task]; called {
			found[0].Ending.Aborted, found[0].Ending.At = true, min(at, found[0].Ending.At)
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b witness) int { return cmp.Or(a.Rank-b.Rank, a.Task-b.Task) })
	return all
}

func (q *inquiry) conclude(t *step.Try) (again bool) {
	if t.Result.Status == 0 {
		return false
	}
	all := q.witnesses()
	found := judge(all)
	var lines []string
	switch {
	case len(q.lost) > 0 && !found.precedesLoss(q.lostAt):
		t.Result.Failure, lines = describeLoss(&t.Booking.Plan.Nodes[q.lost[0]], all)
	case len(found.first) > 0:
		t.Result.Failure, lines = found.failure(), found.describe(all, t.Booking.Plan.Tasks)
	case t.Result.Failure != nil:
		lines = describeSuspect(t.Result.Failure, all)
	}
	if isExplained(t) && !t.Console.Quiet || wantsReport(t) {
		t.PrintLines(strings.Join(lines, "\n"))
	}
	return false
}
