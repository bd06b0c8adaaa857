package file

// This file sends signals to steps, and listens for those of our own.

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file/wakeup"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
)

// Signal implements ledger.Inspector.
func (f *Ledger) Signal(stepID int, signal protocol.Signal) error {
	var killed *queue.Orphan
	err := f.update(func(q *queue.Queue) (err error) {
		killed, err = q.Signal(stepID, signal)
		return err
	})
	if err != nil || killed == nil || f.cleanUp == nil {
		return err
	}
	if err := f.cleanUp(killed.Key, killed.Nodes); err != nil {
		return fmt.Errorf("step %d's launcher was told, but not all of its processes could be ended: %w", stepID, err)
	}
	return nil
}

// listener is the goroutine that takes a step's signals.
type listener struct {
	deliver atomic.Pointer[func(ledger.Delivery)]
	cancel  func()
}

func (l *listener) stop() {
	if l != nil {
		l.cancel()
	}
}

// Listen implements ledger.Ledger. It calls deliver from a goroutine of its own.
func (f *Ledger) Listen(stepID int, deliver func(protocol.Signal)) error {
	return f.ListenFor(ledger.Ticket{}, stepID, 0, func(sent ledger.Delivery) { deliver(sent.Signal) })
}

// ListenFor is Listen for a client that has had the signals up to a serial number.
func (f *Ledger) ListenFor(ticket ledger.Ticket, stepID, heard int, deliver func(ledger.Delivery)) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	l, found := f.booked[stepID]
	if !found {
		return ledger.NotBooked(stepID)
	}
	if l != nil {
		l.deliver.Store(&deliver)
		return nil
	}
	fifo, err := f.makeFIFO(statedir.SignalFIFO, stepID, ticket.Attempt)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l = &listener{cancel: func() {
		cancel()
		f.wakeups.Remove(fifo.Address) // the process may exit before the goroutine wakes
	}}
	l.deliver.Store(&deliver)
	f.booked[stepID] = l
	f.background.Go(func() { f.listen(ctx, stepID, heard, l, fifo) })
	return nil
}

func (f *Ledger) listen(ctx context.Context, stepID, heard int, l *listener, fifo *wakeup.Listener) {
	defer fifo.Close()
	for ctx.Err() == nil {
		var signals []ledger.Delivery // delivered even if the commit fails
		err := f.transact(ctx, func(q *queue.Queue, commit func() error) error {
			signals = q.Listen(f.token, stepID, fifo.Address)
			return commit()
		})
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
		if _, err := fifo.Wait(ctx, retry); err != nil {
			return
		}
	}
}
