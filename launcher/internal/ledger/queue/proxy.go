package queue

// This file lets a remote launcher's steps outlive its link and the process that served it,
// so that it can take them up again through another.

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

// takeOver gives a step a new owner, unless its launcher has made a newer link. The caller saves the entry.
func (q *Queue) takeOver(e *Entry, by Owner) error {
	if by.Ticket.Attempt < e.Owner.Ticket.Attempt {
		return ErrSuperseded
	}
	e.Owner.Token, e.Owner.PID, e.Owner.Ticket.Attempt, e.Owner.Expires = by.Token, by.PID, by.Ticket.Attempt, 0
	q.headIsStale = true
	return nil
}

// resume goes on where an earlier submission with the same ticket was left.
func (q *Queue) resume(s *Submission, e *Entry) (Progress, error) {
	err := q.takeOver(e, s.Owner)
	if err != nil {
		return Progress{}, err
	}
	q.checkEngineVersion()
	if e.Stage == Running {
		q.save(e)
		return Progress{ID: e.ID, Plan: need[engine.Plan](q, idKey(planTable, e.ID))}, nil
	}
	q.launchers.Remove(e.Wakeup)
	e.Wakeup, err = s.OpenWakeup(e.ID)
	if err != nil {
		return Progress{}, err
	}
	q.save(e)
	if e.Stage == Queued {
		q.moved = append(q.moved, e.place())
	}
	return Progress{ID: e.ID, Watch: WatchSet{PollAt: time.Now()}}, nil
}

// Adopt takes over a remote launcher's running step. Of the ticket, only the client and the attempt count.
func (q *Queue) Adopt(by Owner, id int) error {
	h := q.find(id)
	if h == nil || h.Stage != Running || h.Owner.Ticket.Client != by.Ticket.Client {
		return ledger.NotBooked(id)
	}
	err := q.takeOver(h, by)
	if err == nil {
		q.save(h)
	}
	return err
}

// Expire sets when an owner's steps count as dead, unless their launcher returns.
func (q *Queue) Expire(token int, ids []int, when time.Time) {
	for _, id := range ids {
		if e := q.findOwn(token, id); e != nil {
			e.Owner.Expires = when.UnixNano()
			q.save(e)
		}
	}
	q.headIsStale = true
}
