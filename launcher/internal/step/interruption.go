package step

// This file takes the signals that come before a try's tasks have started. One that does not end the try is kept for them.

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/stack"
)

// Interruption is a signal that ended a wait.
type Interruption struct{ Number syscall.Signal }

func (i Interruption) Error() string {
	return "the step was cancelled by " + unix.SignalName(i.Number) + " before it started"
}

// untilSignal returns a context that ends on a signal for which ends is true. stop returns the context's cause, if any.
// That signal is kept too, since it may have come too late to keep the tasks from starting.
func (t *Try) untilSignal(ctx context.Context, ends func(protocol.Signal) bool) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopping := make(chan struct{})
	stack.Go(func() {
		for {
			select {
			case signal := <-t.Signals:
				t.early = append(t.early, signal)
				if ends(signal) {
					cancel(Interruption{signal.Number})
				}
			case stopping <- struct{}{}:
				return
			}
		}
	})
	return ctx, func() error {
		<-stopping
		defer cancel(nil)
		return context.Cause(ctx)
	}
}

// Await waits for work that can block for ever, such as opening a FIFO, or for a signal that ends the step.
func Await[T any](ctx context.Context, t *Try, work func() (T, error)) (none T, err error) {
	var result T
	done := make(chan error, 1)
	stack.Go(func() {
		var err error
		result, err = work()
		done <- err
	})
	for {
		select {
		case err := <-done:
			return result, err
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case signal := <-t.Signals:
			if signal.Ends() {
				t.Stopped = true
				return none, Interruption{signal.Number}
			}
			t.early = append(t.early, signal)
			if signal.Warns() {
				t.Signalled = time.Now()
			}
		case <-t.lingers:
			stopped := t.Stopped
			t.events.Run()
			if t.Stopped && !stopped {
				return none, Interruption{unix.SIGTERM}
			}
		}
	}
}

// dropSignals is for those that were meant for tasks which have ended meanwhile.
func (t *Try) dropSignals() {
	for len(t.Signals) > 0 {
		signal := <-t.Signals
		t.Stopped = t.Stopped || signal.Ends()
	}
}
