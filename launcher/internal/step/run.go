package step

// This file is the way of one step: book, prepare the nodes, run, release.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
)

const (
	// mostPlacements bounds how often one step moves because its nodes fail.
	mostPlacements = 32
	// spareThreads are for the calls in which a launcher may block at once: on its three streams, and on the ledger.
	spareThreads = 4
	// ledgerLag is how long the ledger may still take a node for down after the roster has it back.
	ledgerLag = 2 * time.Second
)

// step is one call of Run.
type step struct {
	*Runner
	Streams
	request    *Request
	key        process.StepKey
	allocation engine.Allocation
	booking    ledger.Booking
	result     Result
}

// Run returns an error if the step could not start, or its processes could not be ended. ctx only ends the time before the start.
func (r *Runner) Run(ctx context.Context, request *Request, streams Streams) (Result, error) {
	s := &step{Runner: r, Streams: streams, request: request, key: cmp.Or(streams.Key, process.NewStepKey())}
	err := s.book(ctx, r.Ledger.Book)
	if err == nil {
		s.result.Status = 1
		err = s.runBooked(ctx)
	}
	if interrupted, ok := errors.AsType[interruption](err); ok {
		s.Console.Notice(interrupted.Error())
		s.result.Status, s.result.Ending, err = 128+int(interrupted.number), history.Cancelled, nil
	}
	if s.booking.Plan.Tasks > 0 && !errors.Is(err, errTasksRemain) { // those are freed by the ledger once they are gone
		if err := r.Ledger.Release(s.booking.StepID, s.result.Outcome); err != nil {
			s.Console.Warning(err.Error()) // the tasks' status stands, and the next launcher frees what is left
		}
	}
	return s.result, err
}

type bookFunc func(context.Context, ledger.BookingRequest, func(reason string)) (ledger.Booking, error)

func (s *step) book(ctx context.Context, book bookFunc) (err error) {
	if s.allocation, err = s.Nodes.Allocation(); err != nil {
		return err
	}
	wanted := ledger.BookingRequest{
		Allocation: s.allocation, Requests: s.request.Resources(), Name: s.request.Name, Command: s.request.Components[0].Command,
		Key: s.key, ParentKey: s.Caller.Step.Holder(), Patience: s.request.Immediate, TimeLimit: s.request.TimeLimit, HistoryFile: s.Caller.Getenv(history.Variable),
	}
	ctx, stop := s.untilSignal(ctx, s.endsWait)
	for deadline := time.Now().Add(ledgerLag); ; time.Sleep(ledgerLag / 40) {
		s.booking, err = book(ctx, wanted, s.Console.Notice)
		if !errors.Is(err, ledger.ErrNodesDown) || ctx.Err() != nil || time.Now().After(deadline) {
			break
		}
	}
	if cause := stop(); cause != nil {
		return cause
	}
	s.result.StepID, s.result.Nodes = s.booking.StepID, nil
	for index := range s.booking.Plan.Nodes {
		s.result.Nodes = append(s.result.Nodes, s.booking.Plan.Nodes[index].Node)
	}
	return err
}

func (s *step) runBooked(ctx context.Context) (err error) {
	if s.OnLarge != nil && s.Supervisor.FewProcesses() {
		s.OnLarge() // so that no thread is wanted later
		s.Supervisor.ReserveThreads(spareThreads)
	}
	if err := s.announce(); err != nil {
		return err
	}
	routes, err := s.route(ctx)
	defer func() { err = errors.Join(err, routes.close()) }()
	if err != nil {
		return err
	}
	if err := s.runHook(ctx, s.request.Prolog, "prolog"); err != nil {
		return err
	}
	v, err := s.prepare(ctx, routes)
	if err != nil {
		return err
	}
	s.result.Started = true
	err = v.supervise()
	s.runEpilog()
	return err
}

// prepare places the step again whenever one of its nodes turns out to be lost.
func (s *step) prepare(ctx context.Context, routes *routes) (*supervision, error) {
	for placements := 1; ; placements++ {
		v := newSupervision(s, routes)
		err := v.prepare(ctx)
		if !errors.Is(err, node.ErrUnavailable) || placements == mostPlacements {
			return v, err
		}
		id := s.booking.StepID
		if err := s.book(ctx, func(ctx context.Context, wanted ledger.BookingRequest, waiting func(string)) (ledger.Booking, error) {
			return s.Ledger.Rebook(ctx, id, wanted, waiting)
		}); err != nil {
			return nil, err
		}
		if err := s.announce(); err != nil {
			return nil, err
		}
	}
}

// announce returns when its lines are out, since what is said about a step comes before its output.
func (s *step) announce() error {
	plan := &s.booking.Plan
	for _, warning := range plan.Warnings {
		s.Console.Warning(warning)
	}
	for index := 0; s.request.Verbosity > 0 && index < len(plan.Nodes); index++ {
		placed := &plan.Nodes[index]
		line := fmt.Sprintf("launching StepId=%s on %s: %s, CPUs %s", s.name(), placed.Node, taskList(node.Ranks(placed)), placed.CPUs)
		if !placed.GPUs.Empty() {
			line += ", GPUs " + placed.GPUs.String()
		}
		s.Console.Print(line)
	}
	s.Console.Flush(lastWords)
	return s.request.CheckPrograms(plan)
}

func (s *step) name() string { return s.JobID + "." + strconv.Itoa(s.booking.StepID) }
