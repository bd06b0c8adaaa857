package queue

// This file says what a step waits for, or why it cannot.

import (
	"iter"
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

const maxStepsNamed = 8

// busy is a refusal that other steps cause, so it may pass.
func busy(text string) error { return &protocol.Error{Text: text, Kind: protocol.ErrBusy} }

func gaveUp(reason string) error {
	return busy("the job is busy, and --immediate ends the wait: the step " + reason + "; wait longer, or add --overlap")
}

// Reason reads as "needs 4 CPUs and 1 GPU on n1, held by steps 3 and 4, and is behind 2 waiting steps".
// It is empty for a step that does not wait.
func (q *Queue) Reason(id int) string {
	w := q.find(id)
	if w == nil || w.Stage != Queued {
		return ""
	}
	place, _ := q.firstOf(memberTable, w.Demand)
	return q.reason(w, need[demand](q, demandKey(place)))
}

func (q *Queue) reason(w *Entry, d *demand) string {
	reason := "needs " + amount(d.Claim) + " on " + hostlist.Compress(ledger.NodeNames(d.Claim))
	if holders := holdersOf(d.Claim, q.holders()); len(holders) > 0 {
		reason += ", held by " + nameSteps(holders)
	}
	ahead := 0
	for member := range q.from(memberTable, 0) { // its records are the smallest
		if member.ID < w.place() {
			ahead++
		}
	}
	if ahead > 0 {
		reason += ", and is behind " + text.Count(ahead, "waiting step")
	}
	return reason
}

// holdersOf returns the steps that have some of a claim.
func holdersOf(claim []engine.Holding, holders iter.Seq[*Entry]) (ids []int) {
	wanted := ledger.TallyOf(claim)
	contested := func(held engine.Holding) bool {
		want := wanted.On(held.Node)
		return held.CPUs.Meets(want.CPUs) || held.GPUs.Meets(want.GPUs) || held.MemoryMB > 0 && want.MemoryMB > 0 || held.GRES.Meets(want.GRES)
	}
	for h := range holders {
		if !h.Overlap && slices.ContainsFunc(h.Holdings, contested) {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

// amount words holdings as "4 CPUs, 1 GPU and 200 MB".
func amount(holdings []engine.Holding) string {
	cpus, gpus, memoryMB := ledger.Totals(holdings)
	parts := []string{text.Count(cpus, "CPU")}
	if gpus > 0 {
		parts = append(parts, text.Count(gpus, "GPU"))
	}
	if memoryMB > 0 {
		parts = append(parts, strconv.FormatInt(memoryMB, 10)+" MB")
	}
	return text.List(parts)
}

func nameSteps(ids []int) string {
	var parts []string
	for _, id := range ids[:min(len(ids), maxStepsNamed)] {
		parts = append(parts, strconv.Itoa(id))
	}
	if len(ids) > maxStepsNamed {
		parts = append(parts, strconv.Itoa(len(ids)-maxStepsNamed)+" more")
	}
	if len(ids) == 1 {
		return "step " + parts[0]
	}
	return "steps " + text.List(parts)
}
