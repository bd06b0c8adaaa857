package queue

// This file says who watches whom. A killed launcher notifies nobody, so each waiter watches
// the one ahead of it, and the waiters at the head of the queue watch the holders.

import (
	"slices"
	"time"
)

const (
	// headWaiters is how many watch the holders. The second stands in when the first is stopped.
	headWaiters = 2
	// SettleTime gathers changes into one poll. In a fast queue the grant comes first, and saves the poll.
	SettleTime = 20 * time.Millisecond
	// A head waiter's poll costs microseconds for each holder. settlePerHolder keeps that to a small part of one CPU.
	settlePerHolder = time.Millisecond
	// watchedOnArrival is how many holders a head waiter watches at once. More than that are left to its first poll.
	watchedOnArrival = 32
	// sampleSize is how many holders every other step checks, so that the dead go even where nobody waits.
	sampleSize = 2
)

// WatchSet is whom a step has to check or watch, and when it has to poll regardless.
type WatchSet struct {
	Before  *Entry // the waiter in front
	IsHead  bool   // it watches the Holders, where others check them once
	Holders []*Entry
	Settle  time.Duration // from a notice of Soon to the poll
	PollAt  time.Time     // zero for never
}

// watchSetOf lists all the holders for a head waiter, unless there are more than limit.
func (q *Queue) watchSetOf(w *Entry, limit int) WatchSet {
	set := WatchSet{Before: q.before(w), IsHead: q.isHead(w), Settle: SettleTime}
	if !set.IsHead {
		set.Holders = q.sample()
		return set
	}
	set.Settle += time.Duration(q.Holders) * settlePerHolder
	if q.Holders > limit {
		set.Holders, set.PollAt = q.sample(), time.Now().Add(set.Settle)
	} else {
		set.Holders = slices.Collect(q.holders())
	}
	if q.FullPass.Needed {
		set.PollBy(q.FullPass.next())
	}
	return set
}

// PollBy brings PollAt forward to a moment, unless that is zero.
func (set *WatchSet) PollBy(moment time.Time) {
	if set.PollAt.IsZero() || !moment.IsZero() && moment.Before(set.PollAt) {
		set.PollAt = moment
	}
}

func (q *Queue) isHead(w *Entry) bool {
	record, found := Record{Key: w.recordKey()}, true
	for ahead := 0; found && ahead < headWaiters; ahead++ {
		record, found = q.records.Before(record.Key)
	}
	return !found
}

// sample returns the next few holders in turn.
func (q *Queue) sample() (holders []*Entry) {
	for _, from := range []int{q.LastSampled + 1, 0} {
		for h := range scan[Entry](q, holderTable, uint64(from)) {
			holders, q.LastSampled = append(holders, h), h.ID
			if len(holders) >= min(sampleSize, q.Holders) {
				return holders
			}
		}
	}
	return holders
}

// notifyWaiters tells some waiters, from a place on, that they have someone else to watch.
func (q *Queue) notifyWaiters(place uint64, count int) {
	for w := range scan[Entry](q, waiterTable, place) {
		if !w.Notified {
			w.Notified = q.launchers.Notify(w.Wakeup, Soon) == nil
			q.save(w)
		}
		count--
		if count == 0 {
			return
		}
	}
}
