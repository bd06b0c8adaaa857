package file

// This file passes on the resources of launchers that died, once their processes are gone.

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
)

// reapPatience is how long a step that does not queue waits for someone else's processes to end.
const reapPatience = 2 * time.Second

// isAbsent takes no lock, so it may be true of a step that has just been released. Reaping checks again.
func (f *Ledger) isAbsent(e *queue.Entry) bool { return !e.IsPresent(f.launchers()) }

// Reap removes the steps whose launchers died, each once its processes are gone, and wakes whoever can run then.
func (f *Ledger) Reap() error {
	err := f.reap((*queue.Queue).ReapAll)
	_ = f.update(func(q *queue.Queue) error {
		// A launcher may die with a FIFO that its entry does not name yet, or no longer.
		f.wakeups.RemoveAbandoned(string(statedir.WaitFIFO))
		f.wakeups.RemoveAbandoned(string(statedir.SignalFIFO))
		if err != nil { // the head waiters retry a failed clean-up, but may have seen no process end
			q.RecheckHolders()
		}
		return nil
	})
	return err
}

func (f *Ledger) reapHolders() error { return f.reap((*queue.Queue).ReapHolders) }

func (f *Ledger) reap(findOrphans func(*queue.Queue) []queue.Orphan) error {
	var orphans []queue.Orphan
	err := f.update(func(q *queue.Queue) error {
		orphans = findOrphans(q)
		return nil
	})
	for _, o := range orphans {
		err = errors.Join(err, f.cleanUpOrphan(o))
	}
	return err
}

// cleanUpOrphan ends an orphan's processes without the lock, since that can take long. Other processes
// may do the same meanwhile, but this one does not pile up attempts on a step that will not die.
func (f *Ledger) cleanUpOrphan(o queue.Orphan) error {
	_, underWay := f.cleaning.LoadOrStore(o.ID, nil)
	if underWay || f.cleanUp == nil {
		return nil
	}
	defer f.cleaning.Delete(o.ID)
	if err := f.cleanUp(o.Key, o.Nodes); err != nil {
		return fmt.Errorf("step %d keeps its resources, since its launcher died and its processes cannot be ended: %w", o.ID, err)
	}
	return f.transact(context.Background(), func(q *queue.Queue, commit func() error) error {
		ended := q.DropOrphan(o)
		if err := commit(); err != nil || ended == nil {
			return err
		}
		records, historyFile := ended.Records(protocol.Outcome{Status: 128 + int(syscall.SIGKILL)})
		for index := range records {
			records[index].Lost = true
		}
		return f.Remember(records, historyFile)
	})
}

// reapInBackground drops the error: the dead step stays booked, shows as orphaned, and is tried again.
func (f *Ledger) reapInBackground(reap func() error) <-chan struct{} {
	done := make(chan struct{})
	f.background.Go(func() {
		defer close(done)
		_ = reap()
	})
	return done
}

func (f *Ledger) reapBriefly(ctx context.Context, reap func() error) {
	select {
	case <-f.reapInBackground(reap):
	case <-ctx.Done():
	case <-time.After(reapPatience):
	}
}
