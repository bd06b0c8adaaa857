package queue

// This file removes the steps whose launchers died.

import (
	"time"

	"glaunch/launcher/internal/ledger"
)

// IsPresent reports whether a step's owner lives. It needs no transaction.
func (e *Entry) IsPresent(l Launchers) bool {
	if e.Stage == Running {
		return l.TokenHeld(e.Owner.Token)
	}
	return l.HasListener(e.Wakeup)
}

// IsDead reports whether a step's owner is gone, and no remote launcher has time left to take the step up again.
func (e *Entry) IsDead(l Launchers) bool { return !e.mayReturn() && !e.IsPresent(l) }

func (e *Entry) mayReturn() bool {
	return e.isRemote() && (e.Owner.Expires == 0 || time.Now().UnixNano() < e.Owner.Expires)
}

// checkDead is IsDead, but also starts the grace of the remote steps whose owner has gone, for all of them at once.
func (q *Queue) checkDead(e *Entry) bool {
	if e.IsPresent(q.launchers) {
		return false
	}
	if e.isRemote() && e.Owner.Expires == 0 {
		e.Owner.Expires = time.Now().Add(ledger.Grace).UnixNano()
		for id := range scan[int](q, ticketTable, 0) {
			if other := q.find(*id); other != nil && other.Owner.Expires == 0 && !other.IsPresent(q.launchers) {
				other.Owner.Expires = e.Owner.Expires
				q.save(other)
			}
		}
	}
	return !e.mayReturn()
}

// dropIfDead is for a step that never had a task.
func (q *Queue) dropIfDead(e *Entry) bool {
	dead := q.checkDead(e)
	if dead {
		q.drop(e)
	}
	return dead
}

func (q *Queue) drop(e *Entry) {
	q.launchers.Remove(e.Wakeup)
	q.launchers.Remove(e.Listener)
	q.remove(e)
}

// dropDeadWaiters drops those right in front of a waiter. The first waiter also schedules, in case a
// launcher had no descriptor left to wake it with, and the head waiters make the full passes.
func (q *Queue) dropDeadWaiters(w *Entry) {
	before, dropped := q.before(w), false
	for before != nil && q.dropIfDead(before) {
		before, dropped = q.before(w), true
	}
	if dropped || before == nil || q.FullPass.Needed && q.isHead(w) {
		q.schedule()
	}
}

// Orphan is a running step whose processes have to be ended without its launcher.
type Orphan struct {
	*Entry
	Nodes []string // those that are up
}

// ReapAll drops the dead steps that never had a task, and returns the dead that did.
func (q *Queue) ReapAll() []Orphan { return q.reap(holderTable, waiterTable, refusedTable) }

// ReapHolders is ReapAll without the waiters, who watch each other, so that its cost does not grow with the queue.
func (q *Queue) ReapHolders() []Orphan { return q.reap(holderTable) }

func (q *Queue) reap(tables ...uint8) (orphans []Orphan) {
	dropped := false
	for _, table := range tables {
		for e := range scan[Entry](q, table, 0) {
			dead := q.checkDead(e)
			if dead && e.Stage == Running {
				orphans = append(orphans, Orphan{e, q.upAmong(e.Holdings)})
			} else if dead {
				q.drop(e)
				dropped = true
			}
		}
	}
	for farm := range scan[announcement](q, farmTable, 0) {
		if !q.launchers.TokenHeld(farm.Token) {
			q.records.Delete(idKey(farmTable, farm.Token))
		}
	}
	if dropped {
		q.schedule()
	}
	return orphans
}

// DropOrphan frees the resources of an orphan whose processes are gone. It returns nil if another process was first.
func (q *Queue) DropOrphan(o Orphan) *Entry {
	h := q.find(o.ID)
	if h == nil || h.Owner != o.Owner {
		return nil
	}
	q.drop(h)
	q.schedule()
	return h
}

// RecheckHolders has the head waiters check the holders again.
func (q *Queue) RecheckHolders() { q.headIsStale = true }
