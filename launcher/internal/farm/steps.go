package farm

// This file is the executor that runs each attempt as an ordinary step, which the ledger places and queues.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/itemjob"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

type stepExecutor struct {
	*farm
	goroutines attempt.Goroutines

	mutex  sync.Mutex
	booked map[int]chan protocol.Signal // by attempt
}

// placement is what the scheduler wants of one attempt.
type placement struct {
	avoid  []string  // nodes, unless the others are down
	latest time.Time // at which it may start; zero for any
	queued bool      // it is the farm that makes it wait, so --immediate does not count
	width  int       // of the farm, which shares out the memory for output
}

// start does not block.
func (e *stepExecutor) start(a *attempt.Attempt, where placement) {
	e.goroutines.Go(func() {
		ctx := e.starting
		if !where.latest.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, where.latest)
			defer cancel()
		}
		ended := e.run(ctx, a, where)
		if errors.Is(ended.Err, protocol.ErrNodesDown) && where.avoid != nil {
			ended = e.run(ctx, a, placement{width: where.width})
		}
		time.Sleep(min(ended.Took/32, e.SignalLag)) // if the job's signal ended it, that is here before the next item starts
		e.events.Post(func() { e.scheduler.onEnded([]attempt.Ended{ended}) })
	})
}

func (e *stepExecutor) run(ctx context.Context, a *attempt.Attempt, where placement) attempt.Ended {
	request := e.filler.Request(a)
	for index := 0; where.avoid != nil && index < len(request.Components); index++ {
		resources := &request.Components[index].Request
		resources.Excluded = slices.Concat(resources.Excluded, where.avoid)
	}
	if where.queued {
		request.Immediate = nil
	}
	defer e.forget(a)
	return a.Run(ctx, e.Console, attempt.NewOutput(where.width), func(streams step.Streams) (step.Result, error) {
		signals := make(chan protocol.Signal, 16)
		streams.Signals = signals
		streams.OnWaiting = func(reason string) { e.events.Post(func() { e.scheduler.onWaiting(reason) }) }
		streams.OnBooked = func(plan *engine.Plan) error {
			return cmp.Or(e.confirm(a, plan, signals), itemjob.Prepare(request, plan, e.Setting.JobID, e.Allocation))
		}
		return e.Runner.Run(ctx, request, streams)
	})
}

// confirm calls the step off if the farm has stopped, and otherwise has it get every signal from now on.
func (e *stepExecutor) confirm(a *attempt.Attempt, plan *engine.Plan, signals chan protocol.Signal) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.starting.Err() != nil {
		return attempt.ErrCalledOff
	}
	e.booked[a.ID], plan.Warnings = signals, nil // the farm has given those
	placed := *plan
	e.events.Post(func() { e.scheduler.onBooked(a.ID, placed) })
	return nil
}

func (e *stepExecutor) forget(a *attempt.Attempt) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	delete(e.booked, a.ID)
}

func (e *stepExecutor) signal(signal protocol.Signal) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, signals := range e.booked {
		signal.Offer(signals)
	}
}
