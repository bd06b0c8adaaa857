package ledger

// This file is a waiter's sleep. Whoever grants it rings its bell. Only deaths go untold, so each
// waiter watches the one before it, and the first ones watch the holders.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/bell"
	"glaunch/launcher/internal/ledger/internal/codec"
)

const (
	noticeAfter = 3 * time.Second
	// settleTime gathers changes into one look. In a fast queue the grant comes first, and saves the look.
	settleTime      = 20 * time.Millisecond
	settlePerHolder = 200 * time.Microsecond
	// retryAfter is for what cannot be watched: a holder on a kernel without pidfds, or a sweep that failed.
	retryAfter = time.Second
	// sampleSize is how many holders each new step checks, so that the dead go even where nobody waits.
	sampleSize = 2
)

// outlook is whom a step has to check or watch.
type outlook struct {
	position int
	before   int // the id of the waiter in front
	holders  []holder
}

func (s *state) outlookOf(id int) outlook {
	o := outlook{holders: s.holders}
	if o.position, o.before = s.waiters.ahead(id); o.position >= guards {
		o.holders = s.sample(id)
	}
	return o
}

func (s *state) sample(seed int) (holders []holder) {
	for offset := range min(sampleSize, len(s.holders)) {
		holders = append(holders, s.holders[(seed*sampleSize+offset)%len(s.holders)])
	}
	return holders
}

// alarms are the times at which a waiter wakes by itself. A zero time is off.
type alarms struct{ look, notice, giveUp time.Time }

func (a *applicant) wait(ctx context.Context, waiting func(reason string)) (Booking, error) {
	defer a.bell.Close()
	defer context.AfterFunc(ctx, func() { _ = bell.Ring(a.waitBell(a.id), bell.Now) })()
	due := alarms{notice: time.Now().Add(noticeAfter)}
	if a.step.Patience != nil {
		due.giveUp = time.Unix(0, a.label.submitted).Add(*a.step.Patience)
	}
	for a.booking == nil {
		if err := a.waitOnce(ctx, &due, waiting); err != nil {
			a.withdraw()
			return Booking{}, err
		}
	}
	return *a.booking, nil
}

func (a *applicant) waitOnce(ctx context.Context, due *alarms, waiting func(reason string)) error {
	due.look = a.watch()
	if err := a.sleep(due); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var seen *state
	err := a.transact(ctx, func(s *state) error {
		seen = s
		return a.look(s)
	})
	switch {
	case err != nil || a.booking != nil:
		return err
	case passed(due.giveUp):
		return gaveUp(seen.reason(a.id))
	case passed(due.notice):
		due.notice = time.Time{}
		if waiting != nil {
			waiting(fmt.Sprintf("step %d is waiting: it %s", a.id, seen.reason(a.id)))
		}
	}
	return nil
}

// sleep returns when it is time to look at the ledger.
func (a *applicant) sleep(due *alarms) error {
	for {
		tone, err := a.bell.Wait(earliest(due.look, due.notice, due.giveUp))
		a.bell.Unwatch()
		if err != nil || tone != bell.Soon {
			return a.fault(err)
		}
		due.look = earliest(due.look, time.Now().Add(settleTime+time.Duration(len(a.outlook.holders))*settlePerHolder))
	}
}

// look collects the step's grant, or else finds out whom to watch next.
func (a *applicant) look(s *state) error {
	if s.waiters.single(a.id) != nil && a.tend(s) {
		if err := a.commit(s); err != nil {
			return err
		}
	}
	if s.waiters.single(a.id) == nil {
		return a.collect(s)
	}
	a.outlook = s.outlookOf(a.id)
	return nil
}

// tend clears the dead out of the way in front of a waiter, and reports whether the state changed.
// The first waiter also makes up for a launcher that had no descriptor left to ring a bell with.
func (a *applicant) tend(s *state) (changed bool) {
	own, holders, dropped := s.waiters.single(a.id), len(s.holders), false
	changed, own.nudged = own.nudged, false
	ahead, before := s.waiters.ahead(a.id)
	for ahead > 0 && a.dropIfDead(s.waiters.single(before)) {
		ahead, before = s.waiters.ahead(a.id)
		dropped = true
	}
	if dropped || ahead == 0 {
		a.schedule(s)
	}
	return changed || dropped || len(s.holders) > holders
}

func (a *applicant) collect(s *state) error {
	h := s.holder(a.id)
	if h == nil {
		return fmt.Errorf("step %d was %w", a.id, ErrCancelled)
	}
	var plan engine.Plan
	if err := codec.Decode(h.plan, &plan, codec.Plan); err != nil {
		return a.fault(err)
	}
	return a.start(s, h, plan)
}

// watch arranges to hear of the deaths that matter to this waiter, and returns when to look regardless.
func (a *applicant) watch() (look time.Time) {
	lookIn := func(delay time.Duration) { look = earliest(look, time.Now().Add(delay)) }
	if a.outlook.position > 0 && a.bell.WatchBell(a.waitBell(a.outlook.before)) != nil {
		lookIn(settleTime)
	}
	living := a.outlook.holders
	if dead := a.deadAmong(living); len(dead) > 0 {
		a.inBackground(a.reapHolders)
		lookIn(retryAfter)
		living = slices.DeleteFunc(living, func(h holder) bool { return slices.Contains(dead, h.id) })
	}
	if a.outlook.position < guards {
		if delay := a.watchHolders(living); delay > 0 {
			lookIn(delay)
		}
	}
	return look
}

// watchHolders returns how soon to look again, if it cannot watch them all.
func (a *applicant) watchHolders(holders []holder) (delay time.Duration) {
	watched := map[int]bool{a.label.pid: true}
	for index := range holders {
		var err error
		if h := &holders[index]; !h.collected() {
			err = a.bell.WatchBell(a.waitBell(h.id))
		} else if !watched[h.pid] {
			watched[h.pid], err = true, a.bell.WatchProcess(h.pid)
		}
		if err == nil {
			continue
		}
		if !holders[index].collected() || !a.alive(&holders[index]) {
			return settleTime
		}
		delay = retryAfter
	}
	return delay
}

// withdraw leaves the queue, or hands back a grant that came too late. If it cannot, the closed bell does that.
func (a *applicant) withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), retryAfter)
	defer cancel()
	_ = a.transact(ctx, func(s *state) error {
		if own := s.waiters.single(a.id); own != nil {
			own.gone = true
		}
		s.removeHolder(a.id)
		return a.passOn(s)
	})
}

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

func earliest(moments ...time.Time) (first time.Time) {
	for _, moment := range moments {
		if first.IsZero() || !moment.IsZero() && moment.Before(first) {
			first = moment
		}
	}
	return first
}
