package queue

// This file carries signals to launchers. They travel in the step's entry, so no pid is ever signalled.

import (
	"fmt"
	"slices"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

// Signal leaves a signal for a step's launcher, or ends the step's wait.
// For SIGKILL it returns a running step as an orphan, since the launcher may be stopped.
func (q *Queue) Signal(id int, signal protocol.Signal) (killed *Orphan, err error) {
	e := q.find(id)
	switch {
	case e == nil && (id < 0 || id >= q.NextID):
		return nil, fmt.Errorf("there is no step %d; glaunchctl steps lists them", id)
	case e == nil || e.Stage == Refused:
		return nil, fmt.Errorf("step %d has already ended", id)
	case e.Stage != Running && signal.Ends():
		defer q.schedule()
		return nil, q.refuse(e, cancelled(id))
	case e.Stage == Queued:
		return nil, fmt.Errorf("step %d is still waiting, so it has no task to signal; to end it, name no signal", id)
	case signal.Intent == protocol.Kill:
		killed = &Orphan{e, q.upAmong(e.Holdings)}
	}
	next := ledger.Delivery{Signal: signal, Serial: 1}
	if len(e.Signals) > 0 {
		next.Serial += e.Signals[len(e.Signals)-1].Serial
	}
	// As in the kernel, a signal that is pending already is not queued again.
	e.Signals = append(slices.DeleteFunc(e.Signals, func(sent ledger.Delivery) bool { return sent.Signal == signal }), next)
	q.save(e)
	return killed, q.launchers.Notify(e.Listener, Now)
}

func cancelled(id int) error { return fmt.Errorf("step %d was %w", id, protocol.ErrCancelled) }

// Listen returns the signals sent to a step so far, and has the address notified of later ones.
func (q *Queue) Listen(token, id int, address Address) []ledger.Delivery {
	e := q.findOwn(token, id)
	if e == nil {
		return nil
	}
	if e.Listener != address {
		q.launchers.Remove(e.Listener)
		e.Listener = address
		q.save(e)
	}
	return e.Signals
}
