package file

// This file books and releases steps.

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file/wakeup"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
)

// pendingBooking is one call of Book or Rebook.
type pendingBooking struct {
	*Ledger
	queue.Submission
	queue.Progress
	wakeup   *wakeup.Listener // while it queues
	explain  func(reason string)
	noticeAt time.Time // when to explain; zero for never
}

// Book implements ledger.Ledger. A step has its id from the moment it queues, so that it can be cancelled.
func (f *Ledger) Book(ctx context.Context, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error) {
	return f.BookFor(ctx, ledger.Ticket{}, step, waiting)
}

// Rebook implements ledger.Ledger.
func (f *Ledger) Rebook(ctx context.Context, stepID int, step protocol.BookingRequest, waiting func(reason string)) (protocol.Booking, error) {
	if !f.owns(stepID) {
		return protocol.Booking{}, ledger.NotBooked(stepID)
	}
	return f.RebookFor(ctx, ledger.Ticket{}, stepID, step, waiting)
}

func (f *Ledger) newBooking(ticket ledger.Ticket, id int, step protocol.BookingRequest, waiting func(reason string)) *pendingBooking {
	b := &pendingBooking{Ledger: f, Progress: queue.Progress{ID: id}, explain: waiting}
	b.Submission = queue.Submission{Step: step, Owner: f.owner(ticket), Submitted: time.Now(), OpenWakeup: b.openWakeup}
	if step.Patience != nil {
		b.Deadline = b.Submitted.Add(*step.Patience)
	}
	if waiting != nil && step.Ahead {
		b.noticeAt = b.Submitted
	} else if waiting != nil {
		b.noticeAt = b.Submitted.Add(noticeAfter)
	}
	return b
}

func (b *pendingBooking) run(ctx context.Context) (protocol.Booking, error) {
	defer b.closeWakeup()
	err := b.prepareHistory()
	if err == nil {
		err = b.submit(ctx)
	}
	if errors.Is(err, engine.ErrBusy) && !b.Step.Lease && b.ID == queue.NoID { // no step is turned away because of the dead
		b.reapBriefly(ctx, b.Reap)
		err = b.submit(ctx)
	}
	for err == nil && b.Plan == nil {
		err = b.wait(ctx)
		if errors.Is(err, queue.ErrSubmitAgain) {
			err = b.submit(ctx)
		}
	}
	if err != nil {
		return protocol.Booking{}, err
	}
	if slices.ContainsFunc(b.Watch.Holders, b.isAbsent) {
		b.reapBriefly(ctx, b.reapHolders)
	}
	if isUsersFile(b.Step.HistoryFile) {
		b.noteStart(b.ID)
	}
	return protocol.Booking{StepID: b.ID, Plan: *b.Plan}, nil
}

// prepareHistory makes the path absolute, since a process in another folder writes the record if this one dies.
func (b *pendingBooking) prepareHistory() (err error) {
	if b.Step.HistoryFile == "" {
		return nil
	}
	b.Step.HistoryFile, err = filepath.Abs(b.Step.HistoryFile)
	if err != nil {
		return err
	}
	return history.Prepare(b.Step.HistoryFile)
}

func (b *pendingBooking) submit(ctx context.Context) error {
	locking := ctx
	if b.Owner.Ticket.Attempt > 0 { // it has to take its entry over, if only to withdraw it
		locking = context.WithoutCancel(ctx)
	}
	return b.transact(locking, func(q *queue.Queue, commit func() error) error {
		if cause := context.Cause(ctx); errors.Is(cause, ledger.ErrDetached) { // the call may have been made again, and be long over
			return cause
		}
		b.closeWakeup()
		progress, err := q.Submit(&b.Submission, b.ID)
		if err != nil {
			_ = commit() // else what it gave up is left as a step whose release failed
			return err
		}
		return b.advance(progress, commit)
	})
}

// advance takes the token while others are still locked out, and so before a waiter's FIFO is closed.
func (b *pendingBooking) advance(to queue.Progress, commit func() error) (err error) {
	if to.Plan != nil {
		err = b.adopt(to.ID)
	}
	if err == nil {
		err = commit()
	}
	if err == nil {
		b.Progress = to
	} else if to.Plan != nil {
		_ = b.disown(to.ID)
	}
	return err
}

func (b *pendingBooking) openWakeup(id int) (_ queue.Address, err error) {
	b.wakeup, err = b.makeFIFO(statedir.WaitFIFO, id, b.Owner.Ticket.Attempt)
	if err != nil {
		return queue.Address{}, err
	}
	return b.wakeup.Address, nil
}

func (b *pendingBooking) closeWakeup() {
	if b.wakeup != nil {
		b.wakeup.Close()
		b.wakeup = nil
	}
}

// Identify implements ledger.Ledger.
func (f *Ledger) Identify(stepID int, as ledger.SlurmStep) error {
	defer f.noteStart(stepID)
	return f.update(func(q *queue.Queue) error { return q.Identify(f.token, stepID, as) })
}

// SetHealth takes news of the nodes' health. Waiters that no longer fit are refused.
func (f *Ledger) SetHealth(health protocol.Health) error {
	return f.update(func(q *queue.Queue) error { return q.SetHealth(health) })
}

// Release implements ledger.Ledger.
func (f *Ledger) Release(stepID int, outcome protocol.Outcome) error {
	if !f.owns(stepID) {
		return ledger.NotBooked(stepID)
	}
	ended, err := f.release(stepID, outcome.Verdicts)
	if err != nil || ended == nil {
		return err
	}
	return f.Remember(ended.Records(outcome))
}

// release leaves a step that it cannot remove to the next release, or else to be reaped when the token goes.
func (f *Ledger) release(stepID int, verdicts protocol.Verdicts) (ended *queue.Entry, err error) {
	f.mutex.Lock()
	f.booked[stepID].stop()
	ids := append(f.unreleased, stepID)
	f.unreleased = nil
	f.mutex.Unlock()
	err = f.update(func(q *queue.Queue) error {
		if err := q.Judge(verdicts); err != nil {
			return err
		}
		for _, id := range ids {
			ended = q.Release(f.token, id)
		}
		return nil
	})
	if err != nil {
		f.mutex.Lock()
		f.unreleased = append(f.unreleased, ids...)
		f.mutex.Unlock()
	}
	return ended, errors.Join(err, f.disown(stepID))
}
