package launcher

// This file is the way of one step: book, run, release.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/history"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
)

// step is the launcher's only step, or one item of a farm.
type step struct {
	launcher       *launcher
	invocation     *options.Invocation
	console        *console
	stdin          *os.File // nil gives the tasks none
	stdout, stderr io.Writer

	mark     uint64
	booking  ledger.Booking
	received chan syscall.Signal

	mutex  sync.Mutex
	cancel context.CancelCauseFunc // set while the step waits
}

// run returns the step's status, or the error that kept it from starting.
func (s *step) run(ctx context.Context) (int, error) {
	s.mark, s.received = process.NewMark(), make(chan syscall.Signal, 16)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.cancel = cancel
	defer s.launcher.signals.listen(s.hear)()

	var interrupted interruption
	if err := s.book(ctx); errors.As(err, &interrupted) {
		s.console.notice(interrupted.Error())
		return 128 + int(interrupted.number), nil
	} else if err != nil {
		return 0, err
	}
	outcome, err := s.runBooked()
	if errors.As(err, &interrupted) {
		s.console.notice(interrupted.Error())
		outcome.Status, err = 128+int(interrupted.number), nil
	}
	if errors.Is(err, errTasksRemain) { // the ledger frees their resources once they are gone
		return 0, err
	}
	if err := s.launcher.job.Ledger.Release(s.booking.StepID, outcome); err != nil {
		s.console.warning(err.Error()) // the tasks' status stands, and the next launcher frees what is left
	}
	return outcome.Status, err
}

// hear cancels a waiting step, and queues the signal for a running one.
func (s *step) hear(number syscall.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.cancel == nil {
		select {
		case s.received <- number:
		default: // like the kernel, drop a signal of which more are pending
		}
	} else if number != unix.SIGWINCH && s.invocation.Step.Farm.List == "" {
		s.cancel(interruption{number})
	}
}

func (s *step) book(ctx context.Context) (err error) {
	job := s.launcher.job
	s.booking, err = job.Ledger.Book(ctx, ledger.BookingRequest{
		Allocation: job.Allocation, Requests: requests(s.invocation),
		Name: s.invocation.Step.Name, Command: s.invocation.Components[0].Command,
		Key: s.mark, ParentKey: s.launcher.caller.mark, Patience: s.invocation.Step.Immediate,
		HistoryFile: os.Getenv(history.Variable),
	}, s.console.notice)
	s.mutex.Lock()
	s.cancel = nil
	s.mutex.Unlock()
	if ctx.Err() == nil {
		return err
	}
	if err == nil {
		_ = job.Ledger.Release(s.booking.StepID, ledger.Outcome{Status: 1}) // our exit frees it too
	}
	return context.Cause(ctx)
}

func requests(invocation *options.Invocation) []engine.Request {
	all := make([]engine.Request, len(invocation.Components))
	for index := range all {
		all[index] = invocation.Components[index].Request
	}
	return all
}

func (s *step) runBooked() (outcome ledger.Outcome, err error) {
	failed := ledger.Outcome{Status: 1}
	s.announce()
	s.console.flush(lastWords) // what is said about a step comes before its output
	if err := checkPrograms(s.invocation, s.booking.Plan); err != nil {
		return failed, err
	}
	routes, err := s.route()
	defer func() { err = errors.Join(err, routes.close()) }()
	if err != nil {
		return failed, err
	}
	specs := s.specs(routes)
	if err := s.runHook(s.invocation.Step.Prolog, "prolog"); err != nil {
		return failed, err
	}
	outcome, err = s.supervise(specs, routes)
	s.runEpilog()
	return outcome, err
}

func checkPrograms(invocation *options.Invocation, plan engine.Plan) error {
	if roles := invocation.Components[0].MultiProg; roles != nil {
		return roles.Check(plan.Tasks)
	}
	return nil
}

func (s *step) announce() {
	for _, warning := range s.booking.Plan.Warnings {
		s.console.warning(warning)
	}
	if s.invocation.Step.Verbosity == 0 {
		return
	}
	for _, node := range s.booking.Plan.Nodes {
		line := fmt.Sprintf("launching StepId=%s on %s: %s, CPUs %s", s.name(), node.Node, taskList(ranksOn(node)), node.CPUs)
		if !node.GPUs.Empty() {
			line += ", GPUs " + node.GPUs.String()
		}
		s.console.print(line)
	}
}

func ranksOn(node engine.NodePlan) []int {
	ranks := make([]int, len(node.Tasks))
	for local, task := range node.Tasks {
		ranks[local] = task.Rank
	}
	return ranks
}

func (s *step) name() string { return s.launcher.job.ID + "." + strconv.Itoa(s.booking.StepID) }
