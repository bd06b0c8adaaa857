// Package retries keeps a long step running: --retries, --spare and --node-check.
package retries

// This file is the way from one try to the next.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/text"
)

const (
	// moment lets the other ranks fail by themselves, by which the first cause is judged.
	moment = 500 * time.Millisecond
	// A try that is shorter than atOnce doubles the pause before the next.
	atOnce                   = 10 * time.Second
	firstPause, longestPause = time.Second, time.Minute
	// afterSignal is how long a failure counts as the answer to a signal, such as the job's warning of its end.
	afterSignal = 2 * time.Minute
)

var errSignalled = errors.New("a signal has come since the failure, which may be the job's warning of its end")

// Launcher is the whole plugin.
func Launcher() step.Plugin {
	return step.Plugin{Name: "retries", Begin: begin, Fit: keepSpares, Check: func(request *step.Request, _ slurm.Env) error {
		_, err := parse(request)
		return err
	}}
}

// run is one step, through all of its tries.
type run struct {
	settings
	evidence *evidence
	lineup   *lineup // nil until it is settled
	reserved []string
	input    *replay

	firstStep int
	deadline  time.Time // of -t, which is for all tries together
	pause     time.Duration
	placing   int // the try that was placed last

	started, noticed time.Time // of the latest try: its start, and its first fault
	lost             []string
	cancelled        bool
	interrupt        atomic.Pointer[context.CancelCauseFunc] // of the latest wait between tries
}

func begin(s *step.Step) *step.Hooks {
	given, _ := parse(s.Request) // Check has passed
	if s.Request.Farm.List != "" || given.retries+given.spares == 0 && given.check == "" {
		return nil
	}
	r := &run{settings: given, evidence: newEvidence()}
	excluded := s.Request.Components[0].Request.Excluded
	r.reserved = excluded[len(excluded)-given.spares:]
	hooks := &step.Hooks{BeforeBooking: r.beforeBooking, AfterBooking: r.afterBooking, OnStart: r.onStart, OnNodeFault: r.onNodeFault, AfterTry: r.afterTry}
	if given.retries > 0 {
		s.Request.KillOnBadExit, hooks.AfterExit = new(s.Delegate != nil), r.afterExit
		if s.Input != nil && slices.ContainsFunc(s.Request.Components, step.Component.ReadsInput) {
			r.input = newReplay(s.Input)
		}
	}
	return hooks
}

func (r *run) beforeBooking(ctx context.Context, t *step.Try, wanted *protocol.BookingRequest) (err error) {
	switch {
	case r.placing == t.Number && r.lineup != nil: // one of its nodes has failed before the start
		err = r.mendAloud(ctx, t, r.lineup.nodes())
	case r.lineup == nil:
		err = r.chooseFirstNodes(ctx, t, wanted)
	}
	if err == nil && r.input != nil && r.placing != t.Number {
		t.Input, err = r.input.open()
	}
	if r.lineup != nil {
		wanted.Requests = r.lineup.wanted()
	}
	wanted.Verdicts, r.placing, t.Movable = r.evidence.verdicts, t.Number, true
	return err
}

func (r *run) afterBooking(_ context.Context, t *step.Try) error {
	if r.lineup != nil {
		r.lineup.restore(&t.Booking.Plan)
	} else {
		r.lineup = newLineup(t.Booking.Plan, t.Request.Resources(), r.reserved)
	}
	t.Exports = append(t.Exports, "GLAUNCH_TRY="+strconv.Itoa(t.Number))
	if !r.deadline.IsZero() {
		t.Request.TimeLimit = max(time.Until(r.deadline), time.Millisecond)
	}
	return nil
}

func (r *run) onStart(t *step.Try) {
	t.Result.Retry = &protocol.Retry{Try: t.Number}
	if t.Number == 1 {
		r.firstStep = t.Booking.StepID
		r.warnOfKill(t)
	} else {
		t.Result.Retry.LostSeconds = time.Since(r.noticed).Seconds()
	}
	if limit := t.Request.TimeLimit; limit > 0 && r.deadline.IsZero() {
		r.deadline = time.Now().Add(limit)
	}
	t.Result.Retry.FirstStep, r.started, r.noticed, r.lost = r.firstStep, time.Now(), time.Time{}, nil
	t.MayRetry = r.retries > 0 // also in the last try, whose stuck nodes are bad for later steps
}

func (r *run) warnOfKill(t *step.Try) {
	if job, _ := t.Nodes.Allocation(); !t.InSlurmJob || len(job.Nodes) == 1 || r.retries == 0 || t.Console.Quiet {
		return
	}
	go func() {
		if !slurm.IsKnownToOutliveNodes(os.LookupEnv, t.Supervisor, t.JobID) {
			t.Console.Warning("this job's script has no #SBATCH --no-kill; without that option, Slurm ends the whole job when one of its nodes fails, and no retry follows")
		}
	}()
}

func (r *run) noteFault() {
	if r.noticed.IsZero() {
		r.noticed = time.Now()
	}
}

func (r *run) afterExit(t *step.Try, _, status int) {
	if status != 0 && r.noticed.IsZero() && t.Delegate == nil { // srun ends its own
		t.After(moment, t.EndAfterFailure)
	}
	if status != 0 {
		r.noteFault()
	}
}

func (r *run) onNodeFault(t *step.Try, part int, event protocol.Event) {
	if event.Kind == protocol.Lost && errors.Is(event.Error, protocol.ErrCancelled) {
		r.cancelled = true
	} else if event.Kind == protocol.Lost {
		r.lost = append(r.lost, t.NodeName(part))
	}
}

// afterTry does its waiting while the step still holds its resources.
func (r *run) afterTry(t *step.Try) (again bool) {
	r.noteFault()
	if t.Result.Status != 0 && !r.isMeantToEnd(t) {
		err := r.recover(t)
		if interrupted, ok := errors.AsType[step.Interruption](err); ok {
			t.Result.Status, t.Result.Ending = 128+int(interrupted.Number), protocol.Cancelled
		} else if err != nil {
			t.Console.Error("there is no further try: " + err.Error())
		}
		again = err == nil && t.Number <= r.retries
	}
	if !again {
		r.evidence.closeTrials(func(trial) bool { return true })
	}
	t.Result.Retry.BadNodes, r.evidence.untold = r.evidence.untold, nil
	t.Result.Verdicts = r.evidence.verdicts
	return again
}

func (r *run) isMeantToEnd(t *step.Try) bool {
	return t.Stopped || r.cancelled || t.Result.Ending == protocol.TimedOut || t.HasLostOutput() || time.Since(t.Signalled) < afterSignal
}

// recover judges a failed try, and readies the next if there is to be one.
func (r *run) recover(t *step.Try) error {
	ctx, stop := r.untilJobSignal(t)
	defer stop(nil)
	took := r.noticed.Sub(r.started)
	if !r.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, r.deadline, errors.New("the step's time limit is over"))
		defer cancel()
	}
	said := []string{causeOf(t, r.lost)}
	if cleared := r.evidence.noteTry(ended{t.Result.Nodes, r.lost, t.Result.Failure, took}); cleared != "" {
		said = append(said, "the failure has followed the rank, so "+cleared+" is a spare again")
	}
	job, health := t.Nodes.Allocation()
	err := r.examine(ctx, t, &job, r.worthALook(&job, &health))
	for _, node := range t.Stuck { // whatever its check has said
		r.evidence.noteCheck(node, unfit, "its tasks outlived SIGKILL")
	}
	if err != nil || t.Number > r.retries {
		return err
	}
	if r.input != nil && !r.input.isWhole() {
		return fmt.Errorf("it has read more than %d MiB from a pipe, which glaunch cannot give it again; use -i FILE", mostKeptMiB)
	}
	made, err := r.mend(ctx, t)
	if err != nil {
		return err
	}
	pause := r.slowDown(took)
	said = append(said, made...)
	if pause > 0 {
		said = append(said, "starting in "+text.Clock(pause))
	}
	t.Console.Print(fmt.Sprintf("retry %d of %d: %s", t.Number, r.retries, strings.Join(said, "; ")))
	t.Request.Immediate = nil
	for index := range t.Request.Components {
		t.Request.Components[index].Append = true
	}
	if err := sleep(ctx, t, pause); err != nil || t.Signalled.Before(r.noticed) {
		return err
	}
	return errSignalled
}

// untilJobSignal hears what no task is there to get.
func (r *run) untilJobSignal(t *step.Try) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	if r.interrupt.Swap(&cancel) == nil && t.FollowJob != nil {
		t.FollowJob(func(signal protocol.Signal) {
			if interrupt := *r.interrupt.Load(); signal.Ends() {
				interrupt(step.Interruption{Number: signal.Number})
			} else if signal.Warns() {
				interrupt(errSignalled)
			}
		})
	}
	return ctx, cancel
}

// slowDown lets the first quick failure go free.
func (r *run) slowDown(took time.Duration) (pause time.Duration) {
	if took >= atOnce {
		r.pause = 0
		return 0
	}
	pause, r.pause = r.pause, min(max(2*r.pause, firstPause), longestPause)
	return pause
}

func causeOf(t *step.Try, lost []string) string {
	name, failure := "step "+t.Name(), t.Result.Failure
	switch {
	case len(lost) > 0:
		return name + " lost " + hostlist.Compress(lost)
	case failure != nil && failure.Rank != nil:
		return fmt.Sprintf("%s failed at rank %d on %s (%s)", name, *failure.Rank, failure.Node, failure.Cause)
	case failure != nil:
		return fmt.Sprintf("%s failed (%s)", name, failure.Cause)
	}
	return fmt.Sprintf("%s failed with status %d", name, t.Result.Status)
}

func sleep(ctx context.Context, t *step.Try, pause time.Duration) error {
	_, err := step.Await(ctx, t, func() (any, error) { time.Sleep(pause); return nil, nil })
	return err
}
