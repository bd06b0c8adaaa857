package ledger

// This file says what a step waits for, or why it cannot.

import (
	"errors"
	"iter"
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/text"
)

const maxStepsNamed = 8

// Failure is an error as plain data, which keeps its kind in the file and on a link.
type Failure struct {
	Text                       string
	Busy, Cancelled, NodesDown bool
}

// FailureOf returns the zero Failure for nil.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	return Failure{err.Error(), errors.Is(err, engine.ErrBusy), errors.Is(err, ErrCancelled), errors.Is(err, ErrNodesDown)}
}

func (f Failure) Error() string { return f.Text }

// Is serves errors.Is.
func (f Failure) Is(target error) bool {
	return f.Busy && target == engine.ErrBusy || f.Cancelled && target == ErrCancelled || f.NodesDown && target == ErrNodesDown
}

// busy is a refusal that other steps cause, so it may pass.
func busy(text string) error { return Failure{Text: text, Busy: true} }

func gaveUp(reason string) error {
	return busy("the job is busy, and --immediate ends the wait: the step " + reason + "; wait longer, or add --overlap")
}

// reason reads as "needs 4 CPUs and 1 GPU on n1, held by steps 3 and 4, and is behind 2 waiting steps".
func (s *state) reason(w *entry, d *demand) string {
	reason := "needs " + amount(d.Claim) + " on " + hostlist.Compress(nodeNames(d.Claim))
	if holders := holdersOf(d.Claim, s.holders()); len(holders) > 0 {
		reason += ", held by " + nameSteps(holders)
	}
	if ahead := s.countAhead(w); ahead > 0 {
		reason += ", and is behind " + text.Count(ahead, "waiting step")
	}
	return reason
}

// holdersOf returns the steps that have some of a claim.
func holdersOf(claim []engine.Holding, holders iter.Seq[*entry]) (ids []int) {
	var wanted tally
	wanted.add(claim...)
	contested := func(held engine.Holding) bool {
		want := wanted.on(held.Node)
		return held.CPUs.Meets(want.CPUs) || held.GPUs.Meets(want.GPUs) || held.MemoryMB > 0 && want.MemoryMB > 0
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
	cpus, gpus, memoryMB := Totals(holdings)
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
