package ledger

// This file is a waiter's sleep. Whoever grants it wakes it. Only deaths go untold, so each
// waiter watches the one before it, and the first ones watch the holders.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/wakeup"
)

const (
	noticeAfter = 3 * time.Second
	// settleTime gathers changes into one look. In a fast queue the grant comes first, and saves the look.
	settleTime = 20 * time.Millisecond
	// A guard's look costs microseconds for each holder. settlePerHolder keeps that to a small part of one CPU.
	settlePerHolder = time.Millisecond
	// surveyedAtOnce is how many holders a guard watches from its arrival. More than that are left to its first look.
	surveyedAtOnce = 32
	// retryAfter is for what cannot be watched: a holder that does not listen for signals
	// yet, a launcher that is out of touch, or a sweep that failed.
	retryAfter = time.Second
	// sampleSize is how many holders each new step checks, so that the dead go even where nobody waits.
	sampleSize = 2
)

// errApplyAgain ends a wait that came to nothing through no fault of the step's.
var errApplyAgain = errors.New("the step has to be placed again")

// outlook is whom a step has to check or watch, and when it has to look regardless.
type outlook struct {
	before  *entry // the waiter in front
	guard   bool
	holders []*entry
	settle  time.Duration
	look    time.Time
	lookNow bool
}

// outlookOf lists all the holders for a guard, unless there are more than limit.
func (s *state) outlookOf(w *entry, limit int) outlook {
	o := outlook{before: s.before(w), settle: settleTime}
	ahead := 0
	for other := o.before; other != nil && ahead < guards; other = s.before(other) {
		ahead++
	}
	if o.guard = ahead < guards; o.guard {
		o.settle += time.Duration(s.Holders) * settlePerHolder
	}
	switch {
	case !o.guard:
		o.holders = s.sample()
	case s.Holders > limit:
		o.holders, o.look = s.sample(), time.Now().Add(o.settle)
	default:
		o.holders = slices.Collect(s.holders())
	}
	if o.guard && s.Walks.Unfinished {
		o.look = earliest(o.look, s.Walks.next())
	}
	return o
}

// alarms are the times at which a waiter wakes by itself. A zero time is off.
type alarms struct{ look, notice time.Time }

func (a *applicant) wait(ctx context.Context, waiting func(reason string)) (err error) {
	var due alarms
	if waiting != nil && !a.noticed {
		due.notice = time.Now().Add(noticeAfter)
	}
	for a.booking == nil && err == nil {
		err = a.waitOnce(ctx, &due, waiting)
	}
	switch {
	case err == nil || errors.Is(err, errApplyAgain) || errors.Is(err, errSuperseded):
	case errors.Is(err, ErrDetached):
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.detached = append(a.detached, a.id)
	default:
		a.withdraw()
	}
	return err
}

func (a *applicant) waitOnce(ctx context.Context, due *alarms, waiting func(reason string)) error {
	if !a.outlook.lookNow {
		due.look = a.watch()
		if err := a.sleep(ctx, due); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var reason string
	err := a.transact(ctx, func(s *state) error {
		w, err := a.look(s)
		if err != nil {
			return err
		}
		if w != nil && (passed(a.giveUp) || passed(due.notice)) {
			reason = s.reason(w, s.demand(w.Demand))
		}
		return a.finish(s, a.id)
	})
	switch {
	case err != nil || reason == "":
		return err
	case passed(a.giveUp):
		return gaveUp(reason)
	}
	due.notice, a.noticed = time.Time{}, true
	waiting(fmt.Sprintf("step %d is waiting: it %s", a.id, reason))
	return nil
}

// sleep returns when it is time to look at the ledger.
func (a *applicant) sleep(ctx context.Context, due *alarms) error {
	for {
		urgency, err := a.listener.Wait(ctx, earliest(due.look, due.notice, a.giveUp))
		a.listener.Unwatch()
		if err != nil || urgency != wakeup.Soon {
			return a.fault(err)
		}
		due.look = earliest(due.look, time.Now().Add(a.outlook.settle))
	}
}

// look collects the step's grant, or else finds out whom to watch next and returns its entry.
func (a *applicant) look(s *state) (*entry, error) {
	e := s.find(a.id)
	if e != nil && e.Owner.Token != a.self.Token {
		return nil, errSuperseded
	}
	if e != nil && e.Stage == queued {
		a.tend(s, e)
		e = s.find(a.id)
	}
	a.outlook = outlook{}
	switch {
	case e == nil: // someone who could reach neither its FIFO nor its process took it for dead
		return nil, errApplyAgain
	case e.Stage == refused:
		return nil, e.Refusal
	case e.Stage == queued:
		a.outlook = s.outlookOf(e, s.Holders)
		return e, nil
	case len(s.upAmong(e.Holdings)) < len(e.Holdings):
		return nil, errApplyAgain
	}
	var plan engine.Plan
	s.need(idKey(planTable, e.ID), &plan)
	s.remove(e)
	a.start(s, e, plan)
	return nil, nil
}

// tend clears the dead out of the way in front of a waiter. The first waiter also makes up
// for a launcher that had no descriptor left to wake it with, and the guards finish short walks.
func (a *applicant) tend(s *state, w *entry) {
	w.Nudged = false
	s.save(w)
	before, dropped := s.before(w), false
	for before != nil && a.dropIfDead(s, before) {
		before, dropped = s.before(w), true
	}
	if dropped || before == nil || a.outlook.guard && s.Walks.Unfinished {
		a.schedule(s)
	}
}

// watch arranges to hear of the deaths that matter to this waiter, and returns when to look regardless.
func (a *applicant) watch() (look time.Time) {
	o := &a.outlook
	look = o.look
	lookIn := func(delay time.Duration) { look = earliest(look, time.Now().Add(delay)) }
	if o.before != nil && a.listener.WatchListener(o.before.Wakeup) != nil {
		lookIn(a.delayAfterFailedWatch(o.before))
	}
	living := o.holders
	if absent := a.absentAmong(living); len(absent) > 0 {
		a.inBackground(a.reapHolders)
		lookIn(max(retryAfter, o.settle))
		living = slices.DeleteFunc(living, func(h *entry) bool { return absent[h.ID] })
	}
	if !o.guard {
		return look
	}
	watched := map[int]bool{a.self.Token: true}
	for _, h := range living {
		if h.Stage == granted && a.listener.WatchListener(h.Wakeup) != nil {
			lookIn(o.settle)
		} else if h.Stage == running && !watched[h.Owner.Token] {
			if watched[h.Owner.Token] = true; a.listener.WatchListener(h.Listener) != nil {
				_ = a.listener.WatchProcess(h.Owner.PID) // only a hint: the pid may be of another namespace
				lookIn(max(a.delayAfterFailedWatch(h), o.settle))
			}
		}
	}
	return look
}

func (a *applicant) delayAfterFailedWatch(e *entry) time.Duration {
	if a.isDead(e) {
		return settleTime
	}
	return retryAfter
}

// withdraw leaves the queue, or hands back a grant that came too late. If it cannot, the closed FIFO does that.
// A refusal stays for a launcher at the end of a link, who may not hear of it and call again.
func (a *applicant) withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), retryAfter)
	defer cancel()
	_ = a.transact(ctx, func(s *state) error {
		if e := s.find(a.id); e != nil && e.Owner.Token == a.self.Token && (e.Stage != refused || !e.Owner.Ticket.given()) {
			s.remove(e)
		}
		return a.passOn(s)
	})
}

// refuse ends the wait of a step that has not started.
func (f *File) refuse(s *state, e *entry, cause error) error {
	s.remove(e)
	e.Stage, e.Holdings, e.Refusal = refused, nil, FailureOf(cause)
	s.add(e)
	return f.fault(f.wakeups().Notify(e.Wakeup, wakeup.Now))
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
