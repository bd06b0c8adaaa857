package ledger

// This file passes on the resources of launchers that died.

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"glaunch/launcher/internal/sys/statedir"
)

// sweepPatience is how long a step that does not queue waits for someone else's processes to end.
const sweepPatience = 2 * time.Second

// isPresent reports whether the process that answers for a step lives. It needs no lock.
func (f *File) isPresent(e *entry) bool {
	if e.Stage == running {
		return e.Owner.Token == f.self.Token && f.owns(e.ID) || f.store.TokenHeld(e.Owner.Token)
	}
	return f.wakeups().HasListener(e.Wakeup)
}

// mayReturn reports whether a step's launcher, at the end of a link, still has time to take it up again.
func (o *owner) mayReturn() bool {
	return o.Ticket.given() && (o.Expires == 0 || !passed(time.Unix(0, o.Expires)))
}

func (f *File) isDead(e *entry) bool { return !e.Owner.mayReturn() && !f.isPresent(e) }

// hasDied is isDead, but also starts the grace of the steps whose server has gone, for all of them at once.
func (f *File) hasDied(s *state, e *entry) bool {
	if f.isPresent(e) {
		return false
	}
	if e.Owner.Ticket.given() && e.Owner.Expires == 0 {
		e.Owner.Expires = time.Now().Add(Grace).UnixNano()
		for other := range s.entries() {
			if other.Owner.Ticket.given() && other.Owner.Expires == 0 && !f.isPresent(other) {
				other.Owner.Expires = e.Owner.Expires
				s.save(other)
			}
		}
	}
	return !e.Owner.mayReturn()
}

// dropIfDead is for a step that never had a task.
func (f *File) dropIfDead(s *state, e *entry) bool {
	dead := f.hasDied(s, e)
	if dead {
		f.drop(s, e)
	}
	return dead
}

func (f *File) drop(s *state, e *entry) {
	f.wakeups().Remove(e.Wakeup)
	f.wakeups().Remove(e.Listener)
	s.remove(e)
}

// Reap removes the steps whose launchers died, each once its processes are gone, and wakes whoever can run then.
func (f *File) Reap() error {
	err := f.reap(holderTable, waiterTable, refusedTable)
	_ = f.transact(context.Background(), func(s *state) error {
		// A launcher may die with a FIFO that its entry does not name yet, or no longer.
		f.wakeups().RemoveAbandoned(string(statedir.WaitFIFO))
		f.wakeups().RemoveAbandoned(string(statedir.SignalFIFO))
		s.nudgeGuards = err != nil // they try a failed sweep again, but may have seen no process end
		return f.commit(s)
	})
	return err
}

// reapHolders leaves the waiters to watch each other, so that its cost does not grow with the queue.
func (f *File) reapHolders() error { return f.reap(holderTable) }

// orphan is a running step whose launcher died.
type orphan struct {
	*entry
	reachable []string
}

func (f *File) reap(tables ...uint8) error {
	var orphans []orphan
	err := f.transact(context.Background(), func(s *state) error {
		dropped := false
		for _, table := range tables {
			for e := range scan[entry](s, table, 0) {
				if e.Stage != running {
					dropped = f.dropIfDead(s, e) || dropped
				} else if f.hasDied(s, e) {
					orphans = append(orphans, orphan{e, s.upAmong(e.Holdings)})
				}
			}
		}
		if f.dropDeadFarms(s); dropped {
			f.schedule(s)
		}
		return f.commit(s)
	})
	for _, o := range orphans {
		err = errors.Join(err, f.bury(o))
	}
	return err
}

// bury sweeps without the lock, since that can take long. Other processes may sweep the same step meanwhile.
func (f *File) bury(o orphan) error {
	if f.sweep == nil || !f.beginSweep(o.ID) {
		return nil
	}
	defer f.endSweep(o.ID)
	if err := f.sweep(o.Key, o.reachable); err != nil {
		return fmt.Errorf("step %d keeps its resources, since its launcher died and its processes cannot be ended: %w", o.ID, err)
	}
	return f.transact(context.Background(), func(s *state) error {
		h := s.find(o.ID)
		if h == nil || h.Owner != o.Owner {
			return nil
		}
		f.drop(s, h)
		if err := f.passOn(s); err != nil {
			return err
		}
		return f.record(h, Outcome{Status: 128 + int(syscall.SIGKILL)}, true)
	})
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

// absentAmong needs no lock, so it may name a step that has just been released. reapHolders looks again.
func (f *File) absentAmong(holders []*entry) (ids map[int]bool) {
	for _, h := range holders {
		if !f.isPresent(h) {
			if ids == nil {
				ids = map[int]bool{}
			}
			ids[h.ID] = true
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
