package remote

// This file serves the ledger to a launcher on another node.

import (
	"context"
	"errors"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/codec"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/wire"
)

type method int

const (
	callBook method = iota
	callCancel
	callListen
	callRelease
	callUsage
	callSteps
	callSignal
	callHistory
)

type call struct {
	ID             int
	Method         method
	StepID         int
	BookingRequest *ledger.BookingRequest
	Outcome        ledger.Outcome
	Signal         ledger.Signal
}

// reply ends a call, unless it carries Waiting or Signal.
type reply struct {
	ID      int
	Waiting string
	Signal  *ledger.Signal
	Failure failure
	Booking ledger.Booking
	Usage   engine.Usage
	Steps   []ledger.Step
	Records []ledger.Record
}

// Fingerprint changes with the layout of the messages.
func Fingerprint() uint64 { return codec.Fingerprint(call{}, reply{}) }

// failure is an error that keeps its kind on the way.
type failure struct {
	Text            string
	Busy, Cancelled bool
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	return failure{err.Error(), errors.Is(err, engine.ErrBusy), errors.Is(err, ledger.ErrCancelled)}
}

func (f failure) Error() string { return f.Text }

func (f failure) Is(target error) bool {
	return f.Busy && target == engine.ErrBusy || f.Cancelled && target == ledger.ErrCancelled
}

// Serve opens the file anew for each launcher, so that the link's end counts as a local launcher's death would.
func Serve(link *wire.Link, stateDir string, sweep ledger.Sweeper) error {
	defer link.Close()
	file, err := ledger.Open(stateDir, sweep)
	if err != nil {
		return err
	}
	alive, die := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	var cancels sync.Map
	for {
		var c call
		if link.Receive(&c) != nil {
			break
		}
		if cancel, found := cancels.Load(c.ID); found && c.Method == callCancel {
			cancel.(context.CancelFunc)()
			continue
		}
		ctx, cancel := context.WithCancel(alive)
		cancels.Store(c.ID, cancel)
		calls.Go(func() {
			defer cancels.Delete(c.ID)
			defer cancel()
			link.Send(perform(ctx, file, c, link))
		})
	}
	die()
	calls.Wait()
	return file.Close()
}

func perform(ctx context.Context, file *ledger.File, c call, link *wire.Link) *reply {
	r := &reply{ID: c.ID}
	var err error
	switch c.Method {
	case callBook:
		r.Booking, err = file.Book(ctx, *c.BookingRequest, func(reason string) { link.Send(&reply{ID: c.ID, Waiting: reason}) })
	case callListen:
		err = file.Listen(c.StepID, func(signal ledger.Signal) { link.Send(&reply{ID: c.StepID, Signal: &signal}) })
	case callRelease:
		err = file.Release(c.StepID, c.Outcome)
	case callUsage:
		r.Usage, err = file.Usage()
	case callSteps:
		r.Steps, err = file.Steps()
	case callSignal:
		err = file.Signal(c.StepID, c.Signal)
	case callHistory:
		r.Records, err = file.History()
	case callCancel: // came after its call had ended
	}
	r.Failure = failureOf(err)
	return r
}
