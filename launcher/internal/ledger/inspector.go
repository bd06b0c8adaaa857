package ledger

// This file lists a job's steps.

import (
	"context"
	"slices"
	"time"

	"glaunch/launcher/internal/history"
)

// Steps implements Inspector. It reaps first, so that the dead are not listed.
func (f *File) Steps() (steps []Step, err error) {
	f.briefly(context.Background(), f.Reap)
	err = f.transact(context.Background(), func(s *state) error {
		notes := f.readNotes(s.notesEnd)
		steps = append(f.holdingSteps(s, notes), waitingSteps(s, notes)...)
		return nil
	})
	return steps, err
}

// History implements Inspector.
func (f *File) History() ([]Record, error) {
	f.briefly(context.Background(), f.reapHolders)
	return history.ReadRotated(f.historyPath())
}

func (f *File) holdingSteps(s *state, notes map[int]string) (steps []Step) {
	for index := range s.holders {
		h := &s.holders[index]
		step := newStep(h.id, Running, decodeLabel(h.label))
		if !h.collected() {
			step = newStep(h.id, Starting, decodeLabel(notes[h.id]))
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

func waitingSteps(s *state, notes map[int]string) (steps []Step) {
	waitsFor := make([][]int, len(s.demands))
	for number := range s.demands {
		waitsFor[number] = s.holdersOf(s.demands[number].claim)
	}
	for w := range s.waiters.singles() {
		step := newStep(w.id, Waiting, decodeLabel(notes[w.id]))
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
