package ledger

// This file lists a job's steps.

import (
	"context"
	"os"
	"slices"
	"time"

	"glaunch/launcher/internal/history"
)

// Steps implements Board. It reaps first, so that the dead are not listed.
func (f *File) Steps() (steps []Step, err error) {
	f.reapBriefly(context.Background())
	err = f.transact(context.Background(), func(s *state) error {
		notes, _ := os.ReadFile(f.notesPath()) // missing until a step has waited
		steps = append(f.holdingSteps(s, string(notes)), waitingSteps(s, string(notes))...)
		return nil
	})
	return steps, err
}

// History implements Board.
func (f *File) History() ([]Record, error) {
	f.reapBriefly(context.Background())
	return history.ReadRotated(f.historyPath())
}

func (f *File) holdingSteps(s *state, notes string) (steps []Step) {
	for index := range s.holders {
		h := &s.holders[index]
		step := newStep(h.id, Running, decodeLabel(h.label))
		if !h.collected() {
			step = newStep(h.id, Starting, readNote(notes, h.note))
		}
		if !f.alive(h) {
			step.State = Orphaned
		}
		step.Holdings, step.Overlap = h.holdings, h.overlap
		steps = append(steps, step)
	}
	slices.SortFunc(steps, func(a, b Step) int { return a.ID - b.ID })
	return steps
}

func waitingSteps(s *state, notes string) (steps []Step) {
	waitsFor := make([][]int, len(s.demands))
	for number := range s.demands {
		waitsFor[number] = s.holdersOf(s.demands[number].claim)
	}
	for _, w := range s.waiters {
		step := newStep(w.id, Waiting, readNote(notes, w.note))
		step.Holdings, step.WaitsFor = s.demands[w.demand].claim, waitsFor[w.demand]
		steps = append(steps, step)
	}
	return steps
}

func newStep(id int, state State, l label) Step {
	step := Step{ID: id, State: state, Name: l.name, Command: l.command, PID: l.pid, Tasks: l.tasks, Submitted: time.Unix(0, l.submitted)}
	if l.started != 0 {
		step.Started = time.Unix(0, l.started)
	}
	return step
}
