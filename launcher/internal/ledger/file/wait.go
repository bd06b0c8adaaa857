package file

// This file is a waiter's sleep. Whoever grants it its resources wakes it, but deaths it has to watch for.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
)

const (
	noticeAfter = 3 * time.Second
	// retryAfter is for what cannot be watched: a holder that does not listen for signals
	// yet, a launcher that is out of touch, or a clean-up that failed.
	retryAfter = time.Second
)

func (b *pendingBooking) wait(ctx context.Context) (err error) {
	for b.Plan == nil && err == nil {
		b.watch()
		err = b.sleep(ctx)
		if err == nil {
			err = b.poll(ctx)
		}
	}
	switch {
	case err == nil || errors.Is(err, queue.ErrSubmitAgain) || errors.Is(err, queue.ErrSuperseded):
	case errors.Is(err, ledger.ErrDetached):
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.detached = append(b.detached, b.ID)
	default:
		b.withdraw()
	}
	return err
}

// watch arranges to hear of the deaths that matter to this waiter, or to poll where it cannot.
func (b *pendingBooking) watch() {
	set := &b.Watch
	if set.Before != nil {
		if err := b.wakeup.WatchListener(set.Before.Wakeup); err != nil {
			b.pollIn(b.delayAfterFailedWatch(set.Before))
		}
	}
	anyAbsent, watched := false, map[int]bool{b.token: true}
	for _, h := range set.Holders {
		switch {
		case b.isAbsent(h):
			anyAbsent = true
		case set.IsHead && h.Stage == queue.Granted:
			if err := b.wakeup.WatchListener(h.Wakeup); err != nil {
				b.pollIn(set.Settle)
			}
		case set.IsHead && !watched[h.Owner.Token]:
			watched[h.Owner.Token] = true
			if err := b.wakeup.WatchListener(h.Listener); err != nil {
				_ = b.wakeup.WatchProcess(h.Owner.PID) // only a hint: the pid may be of another namespace
				b.pollIn(max(b.delayAfterFailedWatch(h), set.Settle))
			}
		}
	}
	if anyAbsent {
		b.reapInBackground(b.reapHolders)
		b.pollIn(max(retryAfter, set.Settle))
	}
}

func (b *pendingBooking) pollIn(delay time.Duration) { b.Watch.PollBy(time.Now().Add(delay)) }

func (b *pendingBooking) delayAfterFailedWatch(e *queue.Entry) time.Duration {
	if e.IsDead(b.launchers()) {
		return queue.SettleTime
	}
	return retryAfter
}

// sleep returns when it is time to poll.
func (b *pendingBooking) sleep(ctx context.Context) error {
	b.Watch.PollBy(b.noticeAt)
	b.Watch.PollBy(b.Deadline)
	for {
		urgency, err := b.wakeup.Wait(ctx, b.Watch.PollAt)
		b.wakeup.Unwatch()
		if err != nil || urgency != queue.Soon {
			return cmp.Or(b.fault(err), context.Cause(ctx))
		}
		b.pollIn(b.Watch.Settle)
	}
}

// poll also says, once, why the wait takes long.
func (b *pendingBooking) poll(ctx context.Context) error {
	var reason string
	err := b.transact(ctx, func(q *queue.Queue, commit func() error) error {
		progress, err := q.Poll(&b.Submission, b.ID)
		if err != nil {
			return err
		}
		if !b.noticeAt.IsZero() && time.Until(b.noticeAt) <= 0 {
			reason = q.Reason(b.ID)
		}
		return b.advance(progress, commit)
	})
	if err == nil && reason != "" {
		b.noticeAt = time.Time{}
		b.explain(fmt.Sprintf("step %d is waiting: it %s", b.ID, reason))
	}
	return err
}

// withdraw may fail: the closed FIFO then shows that the waiter is gone.
func (b *pendingBooking) withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), retryAfter)
	defer cancel()
	_ = b.transact(ctx, func(q *queue.Queue, commit func() error) error {
		q.Withdraw(b.token, b.ID)
		return commit()
	})
}
