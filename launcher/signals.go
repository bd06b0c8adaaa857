package launcher

// This file passes the launcher's signals to its steps.

import (
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
)

type signalRelay struct {
	mutex     sync.Mutex
	listeners map[*func(syscall.Signal)]bool
	unheard   []syscall.Signal // came while nobody listened
}

func relaySignals(supervisor *process.Supervisor, settings options.Step) (*signalRelay, error) {
	handled := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	if !signal.Ignored(unix.SIGHUP) { // nohup
		handled = append(handled, unix.SIGHUP)
	}
	if settings.Terminal != nil {
		handled = append(handled, unix.SIGWINCH)
	}
	r := &signalRelay{listeners: map[*func(syscall.Signal)]bool{}}
	return r, supervisor.Notify(r.deliver, handled...)
}

func (r *signalRelay) deliver(number syscall.Signal) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.listeners) == 0 {
		r.unheard = append(r.unheard, number)
	}
	for listener := range r.listeners {
		(*listener)(number)
	}
}

// listen calls a function, which must not block, for each signal until stop.
func (r *signalRelay) listen(listener func(syscall.Signal)) (stop func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.listeners[&listener] = true
	for _, number := range r.unheard {
		listener(number)
	}
	r.unheard = nil
	return func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		delete(r.listeners, &listener)
	}
}

// endsStep tells the signals that ask for an end from those that only carry news.
func endsStep(number syscall.Signal) bool {
	return number == unix.SIGINT || number == unix.SIGTERM || number == unix.SIGHUP || number == unix.SIGQUIT
}

// interruption is a signal that cancelled a step before it started.
type interruption struct{ number syscall.Signal }

func (i interruption) Error() string {
	return "the step was cancelled by " + unix.SignalName(i.number) + " before it started"
}

// unlessEnded waits for work that can block for ever, such as opening a FIFO, or for a signal that ends the step.
func unlessEnded[T any](s *step, work func() (T, error)) (none T, err error) {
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
		case number := <-s.received:
			if endsStep(number) && !slices.Contains(s.invocation.Step.IgnoredSignals, number) {
				return none, interruption{number}
			}
		}
	}
}
