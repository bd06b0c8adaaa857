package ledger

// This file carries signals to launchers. They travel in the step's record, so no pid is ever signalled.

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger/internal/bell"
)

// Signal implements Inspector.
func (f *File) Signal(stepID int, signal Signal) error {
	return f.transact(context.Background(), func(s *state) error {
		h, w := s.holder(stepID), s.waiters.single(stepID)
		switch {
		case h == nil && w == nil && stepID >= 0 && stepID < s.nextID:
			return fmt.Errorf("step %d has already ended", stepID)
		case h == nil && w == nil:
			return fmt.Errorf("there is no step %d; glaunchctl steps lists them", stepID)
		case h == nil && !endsAWait(signal):
			return fmt.Errorf("step %d is still waiting, so it has no task to signal; to end it, name no signal", stepID)
		}
		return f.send(s, signal, func(id int) bool { return id == stepID })
	})
}

// SignalAll sends a signal to every running step. One that ends a wait ends every waiting step too.
func (f *File) SignalAll(signal Signal) error {
	return f.transact(context.Background(), func(s *state) error {
		return f.send(s, signal, func(int) bool { return true })
	})
}

func endsAWait(signal Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}, signal.Number)
}

func (f *File) send(s *state, signal Signal, chosen func(id int) bool) error {
	var bells []string
	if endsAWait(signal) {
		bells = f.cancelWaits(s, chosen)
	}
	for index := range s.holders {
		if h := &s.holders[index]; chosen(h.id) {
			// As in the kernel, a signal that is pending already is not queued again.
			h.signals = append(slices.DeleteFunc(h.signals, func(pending Signal) bool { return pending == signal }), signal)
			bells = append(bells, f.signalBell(h.id))
		}
	}
	for _, path := range bells {
		if err := bell.Ring(path, bell.Now); err != nil {
			return f.fault(err)
		}
	}
	return f.passOn(s)
}

// cancelWaits removes the chosen steps that have not started, and returns their bells.
func (f *File) cancelWaits(s *state, chosen func(id int) bool) (bells []string) {
	for w := range s.waiters.singles() {
		if chosen(w.id) {
			w.gone, bells = true, append(bells, f.waitBell(w.id))
		}
	}
	s.holders = slices.DeleteFunc(s.holders, func(h holder) bool {
		if h.collected() || !chosen(h.id) {
			return false
		}
		bells = append(bells, f.waitBell(h.id))
		return true
	})
	return bells
}

type listener struct {
	path    string
	stopped atomic.Bool
}

// Listen implements Ledger. It calls deliver from a goroutine of its own.
func (f *File) Listen(stepID int, deliver func(Signal)) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	own := f.booked[stepID]
	if own == nil {
		return notBooked(stepID)
	}
	if own.listener != nil {
		return fmt.Errorf("step %d has a listener already", stepID)
	}
	b, err := bell.Hang(f.signalBell(stepID))
	if err != nil {
		return f.fault(err)
	}
	own.listener = &listener{path: f.signalBell(stepID)}
	f.background.Go(func() { f.listen(stepID, own.listener, b, deliver) })
	return nil
}

func (f *File) listen(stepID int, l *listener, b *bell.Bell, deliver func(Signal)) {
	defer b.Close()
	for !l.stopped.Load() {
		signals, err := f.takeSignals(stepID)
		for _, signal := range signals {
			if !l.stopped.Load() {
				deliver(signal)
			}
		}
		var retry time.Time
		if err != nil {
			retry = time.Now().Add(retryAfter)
		}
		if _, err := b.Wait(retry); err != nil {
			return
		}
	}
}

func (f *File) takeSignals(stepID int) (signals []Signal, err error) {
	err = f.transact(context.Background(), func(s *state) error {
		h := s.holder(stepID)
		if h == nil || len(h.signals) == 0 {
			return nil
		}
		signals, h.signals = h.signals, nil
		return f.commit(s)
	})
	if err != nil {
		return nil, err
	}
	return signals, nil
}

// stopListening removes the bell itself, since the process may exit before the listener wakes.
func (own *ownStep) stopListening() {
	if l := own.listener; l != nil {
		l.stopped.Store(true)
		_ = bell.Ring(l.path, bell.Now)
		bell.Remove(l.path)
	}
}
