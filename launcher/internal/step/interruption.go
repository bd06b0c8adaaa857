package step

// This file lets a signal cancel a step that has not started.

import (
	"context"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// interruption is such a signal.
type interruption struct{ number syscall.Signal }

func (i interruption) Error() string {
	return "the step was cancelled by " + unix.SignalName(i.number) + " before it started"
}

// EndedBy tells the signals that ask for an end from those that only carry news.
func (r *Request) EndedBy(number syscall.Signal) bool {
	return (number == unix.SIGINT || number == unix.SIGTERM || number == unix.SIGHUP || number == unix.SIGQUIT) && !slices.Contains(r.IgnoredSignals, number)
}

func (s *step) endsWait(number syscall.Signal) bool {
	return number != unix.SIGWINCH && number != unix.SIGCONT && !s.request.KeepsWaiting
}

// untilSignal returns a context that ends on a signal for which ends is true. stop returns the context's cause, if any.
func (s *step) untilSignal(ctx context.Context, ends func(syscall.Signal) bool) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopping := make(chan struct{})
	go func() {
		for signals := s.Signals; ; {
			select {
			case number := <-signals:
				if ends(number) {
					cancel(interruption{number})
					signals = nil
				}
			case stopping <- struct{}{}:
				return
			}
		}
	}()
	return ctx, func() error {
		<-stopping
		defer cancel(nil)
		return context.Cause(ctx)
	}
}

// unlessEnded waits for work that can block for ever, such as opening a FIFO, or for a signal that ends the step.
func unlessEnded[T any](ctx context.Context, s *step, work func() (T, error)) (none T, err error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return result, err
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case number := <-s.Signals:
			if s.request.EndedBy(number) {
				return none, interruption{number}
			}
		}
	}
}
