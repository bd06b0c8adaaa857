package ledger

import (
	"errors"
	"fmt"

	"glaunch/launcher/internal/protocol"
)

// ErrDetached, as the cause of a context's end, leaves a waiter in the queue.
var ErrDetached = errors.New("its launcher is out of touch")

// NotBooked is protocol.ErrNotBooked for one step.
func NotBooked(stepID int) error { return fmt.Errorf("step %d is %w", stepID, protocol.ErrNotBooked) }
