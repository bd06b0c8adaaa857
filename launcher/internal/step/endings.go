package step

// This file holds the rules for what ends a step early: failures and limits.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	reportDelay = 50 * time.Millisecond // lets tasks that fail together share a line
	// lastWords is how long a killed step may take to hand over its output.
	lastWords = 2 * time.Second
	// cleanUpLimit is enough to find that a node is silent. Tasks that take longer to die are left to the ledger.
	cleanUpLimit = 8 * time.Second
)

var errTasksRemain = errors.New("some tasks have not ended after SIGKILL; their resources stay booked until they have")

func (t *Try) onExit(part int, exit protocol.TaskExit) {
	for _, hooks := range t.hooks {
		if hooks.OnExit != nil {
			hooks.OnExit(t, part, exit)
		}
	}
	t.Result.Add(t.NodeName(part), exit)
	if first := t.exits.add(part, exit); first {
		t.After(reportDelay, t.reportFailures)
	}
	t.judge(exit)
}

func (t *Try) afterExit(rank, status int) {
	for _, hooks := range t.hooks {
		if hooks.AfterExit != nil {
			hooks.AfterExit(t, rank, status)
		}
	}
}

// beginGrace puts off -K and -W for KillWait after the job's SIGTERM, so that the other ranks can checkpoint.
// If the job goes on, the exits of that time count afterwards.
func (t *Try) beginGrace() {
	t.graces++
	t.After(t.Site.KillWait, func() {
		exits := t.unjudged
		t.graces, t.unjudged = t.graces-1, nil
		for _, exit := range exits {
			t.judge(exit)
		}
	})
}

// IsEnding tells whether the tasks have been told to end.
func (t *Try) IsEnding() bool { return t.ending || t.graces > 0 }

// judge applies the rules by which one task's end is that of the others.
func (t *Try) judge(exit protocol.TaskExit) {
	if t.IsEnding() {
		t.unjudged = append(t.unjudged, exit)
		return
	}
	status := process.ShellStatus(exit.Status)
	t.afterExit(exit.Rank, status)
	if t.Delegate != nil { // srun ends the others
		t.ending = t.ending || status != 0 && chosen(t.Request.KillOnBadExit, t.Site.KillOnBadExit)
		return
	}
	if status != 0 && chosen(t.Request.KillOnBadExit, t.Site.KillOnBadExit) || exit.OutOfMemory && t.Request.OOMKillStep {
		t.EndAfterFailure()
	} else if wait := chosen(t.Request.Wait, t.Site.WaitTime); wait > 0 && !t.waiting {
		t.waiting = true
		t.After(wait, func() { t.onWaitOver(wait) })
	}
}

// EndAfterFailure ends the other tasks as -K does, with the status of those that have failed.
func (t *Try) EndAfterFailure() {
	if t.IsEnding() {
		return
	}
	t.exits.settle(t.exits.status())
	t.noteEnding(t.exits.ending())
	if t.exits.running > 0 {
		t.reportFailures()
		t.Console.Notice("Terminating StepId=" + t.Name())
	}
	t.end(protocol.Termination())
	if t.MayRetry {
		t.After(t.Site.KillWait+t.Request.NodeTimeout+2*cleanUpLimit, func() { t.abandoned = t.abandoned || t.exits.running > 0 })
	}
}

// chosen prefers the user's setting to the site's.
func chosen[T any](user *T, site T) T {
	if user != nil {
		return *user
	}
	return site
}

// noteEnding keeps the first cause.
func (t *Try) noteEnding(ending protocol.Ending) {
	t.Result.Ending = cmp.Or(t.Result.Ending, ending)
}

func (t *Try) reportFailures() {
	for _, line := range t.exits.takeFailures(t.Name()) {
		t.Console.Error(line)
	}
}

func (t *Try) showStates() {
	for _, line := range t.exits.states() {
		t.Console.Print("StepId=" + t.Name() + " " + line)
	}
}

func (t *Try) onWaitOver(wait time.Duration) {
	if t.exits.running > 0 && !t.IsEnding() {
		t.Console.Error(fmt.Sprintf("the first task exited %v ago (--wait), so the others are killed", wait))
		t.showStates()
		t.end(protocol.Killing())
	}
}

func (t *Try) onLost(part int, reason string) {
	lost := t.exits.lose(part)
	message := fmt.Sprintf("the tasks on %s are lost: %s", t.NodeName(part), reason)
	t.noteEnding(protocol.NodeLost)
	if !t.Request.NoKill {
		t.Fail(1, message)
		return
	}
	t.Console.Error(message + "; the other nodes go on (--no-kill)")
	for _, rank := range lost {
		t.afterExit(rank, 1)
	}
}

// Fail kills the tasks for a cause that is not their own status. The first cause is the one told.
func (t *Try) Fail(status int, reason string) {
	if t.exits.settled == nil {
		t.reportFailures()
		if reason != "" {
			t.Console.Error(reason)
		}
	}
	t.Settle(status, "")
	t.end(protocol.Killing())
}

// Settle decides the status, unless something else has. The deaths that follow are not reported.
func (t *Try) Settle(status int, ending protocol.Ending) {
	t.exits.settle(status)
	t.exits.silent = true
	t.noteEnding(ending)
}

// IsCutOff tells whether all the nodes that still have tasks are silent, so that no news can come from them.
func (t *Try) IsCutOff() bool {
	_, health := t.Nodes.Allocation()
	for part, handle := range t.handles {
		if handle != nil && !health.IsOut(t.NodeName(part)) {
			return false
		}
	}
	return true
}

// Cancel ends the tasks with a signal that cancels, and lets no stuck reader or node hold that up.
func (t *Try) Cancel(ending protocol.Ending, signal protocol.Signal) {
	t.noteEnding(ending)
	t.end(signal)
	limit := lastWords
	if signal.Intent != protocol.Kill {
		limit += t.Site.KillWait
	}
	if t.MayRetry && !t.Stopped && ending != protocol.TimedOut {
		limit += t.Request.NodeTimeout + cleanUpLimit
	}
	t.After(limit, func() { t.abandoned = true })
}

func (t *Try) end(signal protocol.Signal) {
	if !t.killed {
		t.ending, t.killed = true, signal.Intent == protocol.Kill
		t.signalTasks(signal)
	}
}

// abandon gives up on output that nobody reads, but not on the step's processes.
func (t *Try) abandon() error {
	t.Console.Flush(reportDelay)
	var unended []string
	for part, handle := range t.handles {
		if handle != nil {
			unended = append(unended, t.NodeName(part))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpLimit)
	defer cancel()
	if _, err := Await(ctx, t, func() (any, error) { return nil, t.Nodes.CleanUp(t.Key, unended) }); err != nil {
		t.Stuck = unended
		return errTasksRemain
	}
	t.Result.Status = cmp.Or(t.Result.Status, 128+int(unix.SIGKILL))
	return nil
}
