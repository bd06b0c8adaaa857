package protocol

import (
	"errors"
	"fmt"
	"syscall"

	"glaunch/engine"
)

// Error is any error as plain data. It keeps its kind on a link and in the ledger.
type Error struct {
	Text  string
	Kind  Kind
	Errno syscall.Errno
	// Foreign is what steps of the real srun hold on the node that is unavailable because of them.
	Foreign *engine.Holding
}

// Kind is what a caller can tell about an error with errors.Is.
type Kind int

// The kinds.
const (
	ErrBusy        Kind = iota + 1 // also matches engine.ErrBusy
	ErrCancelled                   // someone signalled the step while it waited
	ErrNodesDown                   // the step cannot do without a node that is down
	ErrNotBooked                   // the step has ended, or is another launcher's
	ErrRetired                     // the agent takes no more steps, but its successor will
	ErrUnavailable                 // a node failed before any task started, so the step can go elsewhere
)

func (k Kind) Error() string {
	return [...]string{
		"failed", "the job is busy", "cancelled while it waited", "the step needs a node that is down",
		"not booked by this process", "it is ending", "a node is unavailable",
	}[k]
}

// Errorf makes an error of a kind, in words of its own.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Text: fmt.Sprintf(format, args...), Kind: kind}
}

// ErrorOf returns nil for nil.
func ErrorOf(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Text: err.Error()}
	if inner, found := errors.AsType[*Error](err); found {
		e.Kind, e.Errno, e.Foreign = inner.Kind, inner.Errno, inner.Foreign
		return e
	}
	e.Kind, _ = errors.AsType[Kind](err)
	e.Errno, _ = errors.AsType[syscall.Errno](err)
	if errors.Is(err, engine.ErrBusy) {
		e.Kind = ErrBusy
	}
	return e
}

// Err undoes ErrorOf: a nil *Error is no error.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *Error) Error() string { return e.Text }

// Is serves errors.Is.
func (e *Error) Is(target error) bool {
	return e.Kind != 0 && target == e.Kind || e.Errno != 0 && target == e.Errno || e.Kind == ErrBusy && target == engine.ErrBusy
}

// OtherVersion is the refusal of a process whose messages differ.
func OtherVersion() error {
	return errors.New("the job's agents run another version of glaunch; use one version for the whole job")
}
