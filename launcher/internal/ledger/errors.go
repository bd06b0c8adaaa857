package ledger

import (
	"errors"
	"fmt"

	"glaunch/engine"
)

var (
	// ErrCancelled is Book's answer to a step that someone signals while it waits.
	ErrCancelled = errors.New("cancelled while it waited")
	// ErrNodesDown is Book's answer to a step that does not fit the nodes that are up.
	ErrNodesDown = errors.New("the step needs a node that is down")
	// ErrNotBooked is the answer about a step that has ended, or is another's.
	ErrNotBooked = errors.New("not booked by this process")
	// ErrDetached, as the cause of a context's end, leaves a waiter in the queue.
	ErrDetached = errors.New("its launcher is out of touch")
)

// NotBooked is ErrNotBooked for one step.
func NotBooked(stepID int) error { return fmt.Errorf("step %d is %w", stepID, ErrNotBooked) }

// Failure is an error as plain data, which keeps its kind in the file and on a link.
type Failure struct {
	Text                       string
	Busy, Cancelled, NodesDown bool
}

// FailureOf returns the zero Failure for nil.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	return Failure{err.Error(), errors.Is(err, engine.ErrBusy), errors.Is(err, ErrCancelled), errors.Is(err, ErrNodesDown)}
}

func (f Failure) Error() string { return f.Text }

// Is serves errors.Is.
func (f Failure) Is(target error) bool {
	return f.Busy && target == engine.ErrBusy || f.Cancelled && target == ErrCancelled || f.NodesDown && target == ErrNodesDown
}
