package step

// This file makes way for the steps of the real srun, of which only their nodes know.

import (
	"context"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
)

// makeWay has the next booking keep off what a node says that they hold. If the step does not fit beside them, it pauses to ask again.
func (t *Try) makeWay(ctx context.Context, refusal *protocol.Error) error {
	const pause, quietPauses = 250 * time.Millisecond, 20
	beside := t.allocation
	beside.Foreign = append(beside.Foreign, *refusal.Foreign)
	_, err := engine.Place(beside, t.Request.Resources(), engine.Usage{})
	if err == nil {
		t.foreign = beside.Foreign
		return nil
	}
	if patience := t.Request.Immediate; patience != nil && time.Duration(t.pauses)*pause >= *patience {
		return protocol.Errorf(protocol.ErrBusy, "%s", refusal.Text)
	}
	t.foreign = nil
	t.pauses++
	if t.pauses == quietPauses {
		t.Console.Notice("waiting, since " + refusal.Text)
	}
	_, err = Await(ctx, t, func() (time.Time, error) { return <-time.After(pause), nil })
	return err
}
