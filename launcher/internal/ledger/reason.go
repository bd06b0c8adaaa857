package ledger

// This file says what a step waits for.

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
)

const maxStepsNamed = 8

// busyError is a refusal that other steps cause, so it may pass.
type busyError struct{ text string }

func (e busyError) Error() string { return e.text }
func (e busyError) Unwrap() error { return engine.ErrBusy }

func gaveUp(reason string) error {
	return busyError{"the job is busy, and --immediate ends the wait: the step " + reason + "; wait longer, or add --overlap"}
}

// reason reads as "needs 4 CPUs and 1 GPU on n1, held by steps 3 and 4, and is behind 2 waiting steps".
func (s *state) reason(id int) string {
	claim := s.demands[s.waiters.single(id).demand].claim
	text := "needs " + amount(claim) + " on " + hostlist.Compress(nodeNames(claim))
	if holders := s.holdersOf(claim); len(holders) > 0 {
		text += ", held by " + nameSteps(holders)
	}
	if ahead, _ := s.waiters.ahead(id); ahead > 0 {
		text += ", and is behind " + counted(ahead, "waiting step")
	}
	return text
}

// holdersOf returns the steps that have some of a claim, by rising id.
func (s *state) holdersOf(claim []engine.Holding) (ids []int) {
	var wanted tally
	wanted.add(claim...)
	contested := func(held engine.Holding) bool {
		want := wanted.on(held.Node)
		return held.CPUs.Meets(want.CPUs) || held.GPUs.Meets(want.GPUs) || held.MemoryMB > 0 && want.MemoryMB > 0
	}
	for index := range s.holders {
		if h := &s.holders[index]; !h.overlap && slices.ContainsFunc(h.holdings, contested) {
			ids = append(ids, h.id)
		}
	}
	slices.Sort(ids)
	return ids
}

// amount words holdings as "4 CPUs, 1 GPU and 200 MB".
func amount(holdings []engine.Holding) string {
	cpus, gpus, memoryMB := Totals(holdings)
	parts := []string{counted(cpus, "CPU")}
	if gpus > 0 {
		parts = append(parts, counted(gpus, "GPU"))
	}
	if memoryMB > 0 {
		parts = append(parts, strconv.FormatInt(memoryMB, 10)+" MB")
	}
	return listed(parts)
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
	return "steps " + listed(parts)
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

func listed(parts []string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}
