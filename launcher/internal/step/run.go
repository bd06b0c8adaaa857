package step

// This file is the way of one step: for each try, book, prepare the nodes, run and release.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/mailbox"
	"glaunch/launcher/internal/sys/process"
)

const (
	// mostPlacements bounds how often one try moves because its nodes fail.
	mostPlacements = 32
	// spareThreads are for the calls in which a launcher may block at once: on its three streams, and on the ledger.
	spareThreads = 4
)

// Step is one call of Run. A plugin may change its Request between two tries.
type Step struct {
	*Runner
	Streams
	Request *Request
	hooks   []*Hooks
	// previous releases the try before. That waits until the next is in the queue, so that no other step takes its place.
	previous func()
}

// Run returns the last try's result. Its error says that the step could not start, or that its processes could not be ended.
// ctx only ends the time before a start.
func (r *Runner) Run(ctx context.Context, request *Request, streams Streams) (Result, error) {
	s := &Step{Runner: r, Streams: streams, Request: request}
	s.beginPlugins()
	var last Result
	for number, moves := 1, 0; ; {
		t := &Try{Step: s, Number: number, Key: r.newKey(), events: mailbox.New()}
		err := t.book(ctx, func(signal protocol.Signal) bool {
			return signal.Intent != protocol.Resize && (number == 1 || signal.Ends())
		}, r.Ledger.Book)
		s.releasePrevious()
		if err == nil {
			err = t.run(ctx)
		}
		err = t.conclude(err)
		switch {
		case err == nil && t.again:
			s.previous = sync.OnceFunc(func() { _ = r.Ledger.Release(t.Booking.StepID, t.Result.Outcome) }) // else the launcher's end frees it
			number, moves, last = number+1, 0, t.Result
		case t.Movable && errors.Is(err, protocol.ErrNodesDown) && moves < mostPlacements:
			t.release(err)
			moves++
		case err != nil && number > 1 && !t.Result.Started:
			t.release(err)
			t.Console.Error("there is no further try: " + err.Error())
			return last, nil
		default:
			t.release(err)
			return t.Result, err
		}
	}
}

func (s *Step) releasePrevious() {
	if s.previous != nil {
		s.previous()
	}
}

// RunBooked runs one try in resources that the caller holds. If its node fails first, it returns protocol.ErrUnavailable.
func (r *Runner) RunBooked(ctx context.Context, request *Request, booking protocol.Booking, key process.StepKey, streams Streams) (Result, error) {
	t := &Try{Step: &Step{Runner: r, Streams: streams, Request: request}, Number: 1, Key: key, Booking: booking, events: mailbox.New()}
	t.beginPlugins()
	t.allocation, _ = r.Nodes.Allocation()
	err := t.afterBooking(ctx)
	if err == nil {
		err = t.run(ctx)
	}
	err = t.conclude(err)
	return t.Result, err
}

// conclude turns a signal before the start into a result.
func (t *Try) conclude(err error) error {
	if interrupted, ok := errors.AsType[Interruption](err); ok {
		t.Console.Notice(interrupted.Error())
		t.Result.Status, t.Result.Ending, err = 128+int(interrupted.Number), protocol.Cancelled, nil
	}
	slog.Debug("try ended", "step", t.Booking.StepID, "try", t.Number, "status", t.Result.Status, "ending", t.Result.Ending, "ok", err == nil)
	return err
}

func (t *Try) release(cause error) {
	if t.Booking.Plan.Tasks == 0 || errors.Is(cause, errTasksRemain) { // those are freed by the ledger once they are gone
		return
	}
	ctx := context.Background()
	if t.Stopped || t.Result.Ending != "" { // the ledger's host may be silent, and a step that was told to end must
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, 2*lastWords, errors.New("the job's ledger does not answer"))
		defer cancel()
	}
	id, outcome := t.Booking.StepID, t.Result.Recorded()
	if _, err := Await(ctx, t, func() (any, error) { return nil, t.Ledger.Release(id, outcome) }); err != nil && !errors.As(err, new(Interruption)) {
		t.Console.Warning(err.Error()) // the tasks' status stands, and the next launcher frees what is left
	}
}

// Recorded is the outcome for the history, which blames the job's SIGTERM for the ends that follow from it.
func (r *Result) Recorded() protocol.Outcome {
	outcome := r.Outcome
	if slices.ContainsFunc(r.JobSignals, protocol.Signal.Ends) && (r.Ending == protocol.Signalled || r.Ending == protocol.Cancelled) {
		outcome.Ending = protocol.JobEnded
	}
	return outcome
}

type bookFunc func(context.Context, protocol.BookingRequest, func(reason string)) (protocol.Booking, error)

func (t *Try) book(ctx context.Context, endsWait func(protocol.Signal) bool, book bookFunc) (err error) {
	wanted := t.BookingRequest(t.Request, t.Key)
	wanted.Allocation, wanted.Health = t.Nodes.Allocation()
	if err := t.beforeBooking(ctx, &wanted); err != nil {
		return err
	}
	wanted.Allocation, wanted.Health = t.Nodes.Allocation()
	wanted.Allocation.Foreign = t.foreign
	t.allocation, wanted.Ahead = wanted.Allocation, t.Number > 1
	waiting := t.OnWaiting
	if wanted.Ahead {
		waiting = func(string) { go t.releasePrevious() }
	} else if waiting == nil {
		waiting = t.Console.Notice
	}
	waitCtx, stop := t.untilSignal(ctx, endsWait)
	t.Booking, err = book(waitCtx, wanted, waiting)
	if cause := stop(); cause != nil {
		return cause
	}
	if err == nil {
		err = t.afterBooking(ctx)
	} else {
		t.noteBooking()
	}
	if err == nil && t.OnBooked != nil {
		err = t.OnBooked(&t.Booking.Plan)
	}
	return err
}

// BookingRequest describes a step to the ledger, but for the job's nodes.
func (s *Setting) BookingRequest(request *Request, key process.StepKey) protocol.BookingRequest {
	return protocol.BookingRequest{
		Requests: request.Resources(), Name: request.Name, Command: request.Components[0].Command, Key: key, ParentKey: s.Caller.Step,
		HandedOver: key.IsSlurms(), Patience: request.Immediate, TimeLimit: request.TimeLimit, HistoryFile: protocol.HistoryFile(s.Caller.Getenv, s.JobID),
	}
}

func (t *Try) noteBooking() {
	t.Result.StepID, t.Result.Nodes = t.Booking.StepID, nil
	for index := range t.Booking.Plan.Nodes {
		t.Result.Nodes = append(t.Result.Nodes, t.Booking.Plan.Nodes[index].Node)
	}
	slog.Debug("booked", "step", t.Booking.StepID, "tasks", t.Booking.Plan.Tasks, "nodes", t.Result.Nodes)
}

func (t *Try) run(ctx context.Context) (err error) {
	t.Result.Status = 1
	if t.OnLarge != nil && t.Supervisor.FewProcesses() {
		t.OnLarge() // so that no thread is wanted later
		t.Supervisor.ReserveThreads(spareThreads)
	}
	if err := t.announce(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.wiring.close()) }()
	if err := t.wire(ctx); err != nil {
		return err
	}
	for _, hooks := range t.hooks {
		if hooks.BeforeTry == nil {
			continue
		}
		if err := hooks.BeforeTry(ctx, t); err != nil {
			return err
		}
	}
	if err := t.place(ctx); err != nil {
		return err
	}
	err = t.supervise()
	t.dropSignals()
	if t.MayRetry && t.Result.Status != 0 && !t.settled { // so that a cancel reaches it while it waits
		t.settleIn()
	}
	t.lingers = t.events.Ready
	defer func() { t.lingers = nil }()
	for _, hooks := range t.hooks {
		if hooks.AfterTry != nil {
			t.again = hooks.AfterTry(t) || t.again
		}
	}
	if t.again { // without the nodes whose tasks remain
		return nil
	}
	if len(t.Stuck) > 0 && !slices.ContainsFunc(t.Stuck, func(node string) bool { return !slices.Contains(t.Result.Verdicts.Bad, node) }) {
		t.Console.Error("some tasks on " + hostlist.Compress(t.Stuck) + " have not ended after SIGKILL; later steps go elsewhere if they fit")
		return nil // so that it is released, and its verdicts are recorded
	}
	return err
}

// place readies the nodes, and books again whenever one of them turns out to be lost.
func (t *Try) place(ctx context.Context) error {
	for placements := 1; ; placements++ {
		err := t.prepare(ctx)
		if !errors.Is(err, protocol.ErrUnavailable) || placements == mostPlacements || t.Ledger == nil {
			return err
		}
		if refusal, _ := errors.AsType[*protocol.Error](err); refusal != nil && refusal.Foreign != nil {
			placements--
			if err := t.makeWay(ctx, refusal); err != nil {
				return err
			}
		}
		id := t.Booking.StepID
		rebook := func(ctx context.Context, wanted protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
			return t.Ledger.Rebook(ctx, id, wanted, waiting)
		}
		if err := t.book(ctx, protocol.Signal.Ends, rebook); err != nil {
			return err
		}
		if err := t.announce(); err != nil {
			return err
		}
	}
}

// announce returns when its lines are out, since what is said about a step comes before its output.
func (t *Try) announce() error {
	plan := &t.Booking.Plan
	for _, warning := range plan.Warnings {
		t.Console.Warning(warning)
	}
	for index := 0; t.Request.Verbosity > 0 && index < len(plan.Nodes); index++ {
		placed := &plan.Nodes[index]
		line := fmt.Sprintf("launching StepId=%s on %s: %s, CPUs %s", t.Name(), placed.Node, taskList(protocol.Ranks(placed)), placed.CPUs)
		if !placed.GPUs.Empty() {
			line += ", GPUs " + placed.GPUs.String()
		}
		t.Console.Print(line)
	}
	t.Console.Flush(lastWords)
	return t.Request.CheckPrograms(plan)
}

// Name is JOB.STEP.
func (t *Try) Name() string { return t.JobID + "." + strconv.Itoa(t.Booking.StepID) }
