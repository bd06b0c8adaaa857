package ledger

// This file carries signals to launchers. They travel in the step's entry, so no pid is ever signalled.

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger/internal/wakeup"
	"glaunch/launcher/internal/sys/statedir"
)

// Delivery is a signal with its number among those sent to a step, counted from 1.
// It stays in the entry, so that it is neither lost nor repeated when a link breaks.
type Delivery struct {
	Signal Signal
	Serial int
}

// Signal implements Inspector.
func (f *File) Signal(stepID int, signal Signal) error {
	var doomed orphan
	err := f.transact(context.Background(), func(s *state) error {
		e := s.find(stepID)
		switch {
		case e == nil && (stepID < 0 || stepID >= s.NextID):
			return fmt.Errorf("there is no step %d; glaunchctl steps lists them", stepID)
		case e == nil || e.Stage == refused:
			return fmt.Errorf("step %d has already ended", stepID)
		case e.Stage == queued && !endsAWait(signal):
			return fmt.Errorf("step %d is still waiting, so it has no task to signal; to end it, name no signal", stepID)
		case e.Stage == running && signal.Number == syscall.SIGKILL && !signal.ForItem && f.sweep != nil:
			doomed = orphan{e, s.upAmong(e.Holdings)}
		}
		if err := f.send(s, e, signal); err != nil {
			return err
		}
		return f.passOn(s)
	})
	if err != nil || doomed.entry == nil {
		return err
	}
	if err := f.sweep(doomed.Key, doomed.reachable); err != nil {
		return fmt.Errorf("step %d's launcher was told, but not all of its processes could be ended: %w", stepID, err)
	}
	return nil
}

func endsAWait(signal Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}, signal.Number)
}

func cancelled(stepID int) error { return fmt.Errorf("step %d was %w", stepID, ErrCancelled) }

func (f *File) send(s *state, e *entry, signal Signal) error {
	if e.Stage != running && endsAWait(signal) {
		return f.refuse(s, e, cancelled(e.ID))
	}
	next := Delivery{signal, 1}
	if len(e.Signals) > 0 {
		next.Serial += e.Signals[len(e.Signals)-1].Serial
	}
	// As in the kernel, a signal that is pending already is not queued again.
	e.Signals = append(slices.DeleteFunc(e.Signals, func(sent Delivery) bool { return sent.Signal == signal }), next)
	s.save(e)
	return f.fault(f.wakeups().Notify(e.Listener, wakeup.Now))
}

// listener is the goroutine that takes a step's signals.
type listener struct {
	deliver atomic.Pointer[func(Delivery)]
	cancel  func()
}

func (l *listener) stop() {
	if l != nil {
		l.cancel()
	}
}

// Listen implements Ledger. It calls deliver from a goroutine of its own.
func (f *File) Listen(stepID int, deliver func(Signal)) error {
	return f.ListenFor(Ticket{}, stepID, 0, func(sent Delivery) { deliver(sent.Signal) })
}

// ListenFor is Listen for a client that has had the signals up to a serial number.
func (f *File) ListenFor(ticket Ticket, stepID, heard int, deliver func(Delivery)) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	l, found := f.booked[stepID]
	if !found {
		return notBooked(stepID)
	}
	if l != nil {
		l.deliver.Store(&deliver)
		return nil
	}
	sleeper, err := f.listenFor(statedir.SignalFIFO, &entry{ID: stepID, Owner: owner{Ticket: ticket}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l = &listener{cancel: func() {
		cancel()
		f.wakeups().Remove(sleeper.Address) // the process may exit before the goroutine wakes
	}}
	l.deliver.Store(&deliver)
	f.booked[stepID] = l
	f.background.Go(func() { f.listen(ctx, stepID, heard, l, sleeper) })
	return nil
}

func (f *File) listen(ctx context.Context, stepID, heard int, l *listener, sleeper *wakeup.Listener) {
	defer sleeper.Close()
	for ctx.Err() == nil {
		signals, err := f.signalsOf(ctx, stepID, sleeper.Address)
		for _, sent := range signals {
			if sent.Serial > heard && ctx.Err() == nil {
				heard = sent.Serial
				(*l.deliver.Load())(sent)
			}
		}
		var retry time.Time
		if err != nil {
			retry = time.Now().Add(retryAfter)
		}
		if _, err := sleeper.Wait(ctx, retry); err != nil {
			return
		}
	}
}

// signalsOf also tells senders where to notify. It returns the signals even if that fails.
func (f *File) signalsOf(ctx context.Context, stepID int, address wakeup.Address) (signals []Delivery, err error) {
	err = f.transact(ctx, func(s *state) error {
		e := s.find(stepID)
		if e == nil || e.Owner.Token != f.self.Token {
			return nil
		}
		if signals = e.Signals; e.Listener == address {
			return nil
		}
		f.wakeups().Remove(e.Listener)
		e.Listener = address
		s.save(e)
		return f.commit(s)
	})
	return signals, err
}
