package ledger

// This file passes on the resources of launchers that died.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger/internal/bell"
)

// sweepPatience is how long a step that does not queue waits for someone else's processes to end.
const sweepPatience = 2 * time.Second

// Reap removes the steps whose launchers died, each once its processes are gone, and wakes whoever can run then.
func (f *File) Reap() error {
	err := f.transact(context.Background(), func(s *state) error {
		changed := false
		for w := range s.waiters.singles() {
			changed = f.dropIfDead(w) || changed
		}
		if !changed {
			return nil
		}
		return f.passOn(s)
	})
	if err != nil {
		return err
	}
	if err = f.reapHolders(); err != nil {
		f.callGuards()
	}
	return err
}

// callGuards has the first waiters try again after a sweep failed, since they may have seen no process end.
func (f *File) callGuards() {
	_ = f.transact(context.Background(), func(s *state) error {
		f.nudgeGuards(s)
		return f.commit(s)
	})
}

// reapHolders leaves the waiters to watch each other, so that its cost does not grow with the queue.
func (f *File) reapHolders() error {
	var orphans []holder
	err := f.transact(context.Background(), func(s *state) error {
		before := len(s.holders)
		if orphans = f.dropUnstarted(s); len(s.holders) == before {
			return nil
		}
		return f.passOn(s)
	})
	for index := range orphans {
		err = errors.Join(err, f.bury(&orphans[index]))
	}
	return err
}

// dropUnstarted removes the dead that never had a task, and returns those that may have.
func (f *File) dropUnstarted(s *state) (orphans []holder) {
	s.holders = slices.DeleteFunc(s.holders, func(h holder) bool {
		switch {
		case f.alive(&h):
			return false
		case h.collected():
			orphans = append(orphans, h)
			return false
		}
		bell.Remove(f.waitBell(h.id))
		return true
	})
	return orphans
}

// bury sweeps without the lock, since that can take long. Other processes may sweep the same step meanwhile.
func (f *File) bury(orphan *holder) error {
	if f.sweep == nil || !f.beginSweep(orphan.id) {
		return nil
	}
	defer f.endSweep(orphan.id)
	if err := f.sweep(orphan.key, nodeNames(orphan.holdings)); err != nil {
		return fmt.Errorf("step %d keeps its resources, since its launcher died and its processes cannot be ended: %w", orphan.id, err)
	}
	return f.transact(context.Background(), func(s *state) error {
		if s.holder(orphan.id) == nil {
			return nil
		}
		s.removeHolder(orphan.id)
		bell.Remove(f.waitBell(orphan.id))
		bell.Remove(f.signalBell(orphan.id))
		if err := f.passOn(s); err != nil {
			return err
		}
		return f.rememberLost(orphan)
	})
}

func (f *File) rememberLost(orphan *holder) error {
	label := decodeLabel(orphan.label)
	record := newRecord(orphan, &label, Outcome{Status: 128 + int(syscall.SIGKILL)})
	record.Lost = true
	return f.remember(record, label.historyFile)
}

// beginSweep keeps one process from piling up sweeps of a step that will not die.
func (f *File) beginSweep(id int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	begun := f.sweeping[id]
	f.sweeping[id] = true
	return !begun
}

func (f *File) endSweep(id int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.sweeping, id)
}

// deadAmong needs no lock, so it may name a step that has just been released. reapHolders looks again.
func (f *File) deadAmong(holders []holder) (ids []int) {
	for index := range holders {
		if !f.alive(&holders[index]) {
			ids = append(ids, holders[index].id)
		}
	}
	return ids
}

// inBackground drops the error of reaping: the dead step stays booked, shows as orphaned, and is tried again.
func (f *File) inBackground(reap func() error) <-chan struct{} {
	done := make(chan struct{})
	f.background.Go(func() {
		defer close(done)
		_ = reap()
	})
	return done
}

func (f *File) briefly(ctx context.Context, reap func() error) {
	select {
	case <-f.inBackground(reap):
	case <-ctx.Done():
	case <-time.After(sweepPatience):
	}
}
