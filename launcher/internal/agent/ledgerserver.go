package agent

// This file serves the ledger to a launcher on another node.

import (
	"context"
	"errors"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/process"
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
	ID          int
	Method      method
	StepID      int
	Application *ledger.Application
	Outcome     ledger.Outcome
	Signal      ledger.Signal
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

// failure is an error that keeps its kind on the way.
type failure struct {
	Text            string
	Busy, Cancelled bool
}

func failureOf(err error) failure {
	return failure{textOf(err), errors.Is(err, engine.ErrBusy), errors.Is(err, ledger.ErrCancelled)}
}

func (f failure) Error() string { return f.Text }

func (f failure) Is(target error) bool {
	return f.Busy && target == engine.ErrBusy || f.Cancelled && target == ledger.ErrCancelled
}

// Sweeper ends a step's processes here and, if the job has agents, on its nodes.
func Sweeper(stateDir string) ledger.Sweeper {
	return func(mark uint64, nodes []string) error {
		client, err := Find(stateDir)
		if client != nil {
			err = client.Sweep(mark, nodes)
		}
		if err != nil {
			return err
		}
		if client == nil { // the nodes may be a rehearsal's
			for _, node := range nodes {
				err = errors.Join(err, process.Sweep(NodeMark(mark, node)))
			}
		}
		return errors.Join(err, process.Sweep(mark))
	}
}

func (h *hub) answer(member Member) {
	link, _, err := h.dialer.dial(&member, forAnswer)
	if err == nil {
		err = errors.Join(serveLedger(link, h.StateDir), h.ledger.Reap())
	}
	if err != nil {
		h.note("serving the ledger to %s: %v", member.Name, err)
	}
}

// serveLedger opens the file anew for each launcher, so that the link's end counts as a local launcher's death would.
func serveLedger(link *wire.Link, stateDir string) error {
	defer link.Close()
	file, err := ledger.Open(stateDir, Sweeper(stateDir))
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
		r.Booking, err = file.Book(ctx, *c.Application, func(reason string) { link.Send(&reply{ID: c.ID, Waiting: reason}) })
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
