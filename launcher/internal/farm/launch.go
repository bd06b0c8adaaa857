// Running an item with a step.Runner.

package farm

import (
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/text"
)

// LaunchWith returns the Launch of real steps, whose messages bear the console's name.
func LaunchWith(runner step.Runner, console *text.Console) Launch {
	return func(ctx context.Context, launched Step) (Outcome, error) {
		own, booking := runner, &itemBooking{Ledger: runner.Ledger, launched: &launched}
		own.Ledger = booking
		streams := step.Streams{Output: launched.Stdout, Error: launched.Stderr, Signals: launched.Signals, Console: console.To(itemMessages{&launched})}
		streams.Console.Quiet = console.Quiet || launched.Item.Number > 1 // a warning about one item is true of all
		if launched.Slot != nil {
			own.Ledger, streams.Key = launched.Slot, launched.Slot.Key
		}
		defer streams.Console.Flush(text.MessageLimit)
		result, err := own.Run(ctx, &launched.Request, streams)
		outcome := outcomeOf(result)
		switch {
		case err == nil:
		case !result.Started && (ctx.Err() != nil || errors.Is(err, errCalledOff)):
			return Outcome{}, nil
		case len(result.Nodes) == 0:
			return Outcome{}, err
		default: // its own fault, such as a file's name
			streams.Console.Fail(err)
			outcome.Status, outcome.Reason = max(outcome.Status, 1), Exited
			if isShortage(err) {
				outcome.Reason = Starved
			}
		}
		return outcome, nil
	}
}

func outcomeOf(result step.Result) Outcome {
	outcome := Outcome{Result: result, Reason: Exited}
	switch result.Ending {
	case history.Cancelled:
		outcome.Reason = Cancelled
	case history.TimedOut:
		outcome.Reason = TimeLimit
	case history.Stalled:
		outcome.Reason = Stalled
	case history.OutOfMemory:
		outcome.Reason = OutOfMemory
	case history.NodeLost:
		outcome.Reason = NodeLost
	}
	if isShortage(result.Errno) {
		outcome.Reason = Starved
	}
	return outcome
}

func isShortage(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// itemMessages names the item in each of its step's errors.
type itemMessages struct{ *Step }

func (m itemMessages) Write(line []byte) (int, error) {
	const kind = ": error: "
	_, err := io.WriteString(m.Messages, strings.Replace(string(line), kind, kind+m.Item.Label()+": ", 1))
	return len(line), err
}

var errCalledOff = errors.New("the farm has stopped")

// itemBooking shows the farm where an ordinary step will run, before it does.
type itemBooking struct {
	ledger.Ledger
	launched *Step
}

func (b *itemBooking) Book(ctx context.Context, wanted ledger.BookingRequest, _ func(string)) (ledger.Booking, error) {
	return b.confirm(b.Ledger.Book(ctx, wanted, b.launched.Waiting))
}

func (b *itemBooking) Rebook(ctx context.Context, stepID int, wanted ledger.BookingRequest, _ func(string)) (ledger.Booking, error) {
	return b.confirm(b.Ledger.Rebook(ctx, stepID, wanted, b.launched.Waiting))
}

func (b *itemBooking) confirm(booking ledger.Booking, err error) (ledger.Booking, error) {
	booking.Plan.Warnings = nil // the farm has given them
	if err == nil && !b.launched.Booked(booking.Plan) {
		err = errCalledOff // the runner releases what it finds booked
	}
	return booking, err
}
