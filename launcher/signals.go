package launcher

// This file passes the launcher's signals to its steps.

import (
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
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
		handled = append(handled, unix.SIGWINCH, unix.SIGCONT)
	}
	if drain := settings.Farm.Drain; drain == unix.SIGURG || drain == unix.SIGXCPU {
		handled = append(handled, drain)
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

// queue is listen for a step. Like the kernel, it drops a signal of which more are pending.
func (r *signalRelay) queue(signals chan<- syscall.Signal) (stop func()) {
	return r.listen(func(number syscall.Signal) {
		select {
		case signals <- number:
		default:
		}
	})
}
