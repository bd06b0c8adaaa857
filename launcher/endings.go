package launcher

// This file holds the rules for what ends a step early: failures, limits and signals.

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
)

const (
	reportDelay     = 50 * time.Millisecond // lets tasks that fail together share a line
	doubleInterrupt = time.Second
	// lastWords is how long a killed step may take to hand over its output.
	lastWords = 2 * time.Second
)

var errTasksRemain = errors.New("some tasks have not ended after SIGKILL; their resources stay booked until they have")

func (v *supervision) onExit(node int, report share.Report) {
	status := process.ShellStatus(report.Status)
	if first := v.exits.add(node, report); first {
		v.after(reportDelay, v.reportFailures)
	}
	if v.ending {
		return
	}
	v.exchange.Exited(report.Rank, status)
	settings := &v.invocation.Step
	if status != 0 && (chosen(settings.KillOnBadExit, v.launcher.job.Site.KillOnBadExit) || (report.OutOfMemory && settings.OOMKillStep)) {
		v.exits.settle(v.exits.status())
		if v.exits.running > 0 {
			v.reportFailures()
			v.console.notice("Terminating StepId=" + v.name())
		}
		v.terminate(unix.SIGTERM)
	} else if wait := chosen(settings.Wait, v.launcher.job.Site.WaitTime); wait > 0 && !v.waiting {
		v.waiting = true
		v.after(wait, func() { v.onWaitOver(wait) })
	}
}

// chosen prefers the user's setting to the site's.
func chosen[T any](user *T, site T) T {
	if user != nil {
		return *user
	}
	return site
}

func (v *supervision) reportFailures() {
	for _, line := range v.exits.takeFailures() {
		v.console.error(line)
	}
}

func (v *supervision) showStates() {
	for _, line := range v.exits.states() {
		v.console.print("StepId=" + v.name() + " " + line)
	}
}

func (v *supervision) onWaitOver(wait time.Duration) {
	if v.exits.running > 0 && !v.ending {
		v.console.error(fmt.Sprintf("the first task exited %v ago (--wait), so the others are killed", wait))
		v.showStates()
		v.kill()
	}
}

func (v *supervision) onTimeLimit() {
	v.console.error(fmt.Sprintf("*** STEP %s ON %s CANCELLED AT %s DUE TO TIME LIMIT ***",
		v.name(), v.specs[0].Node, time.Now().Format("2006-01-02T15:04:05")))
	v.cancelWith(unix.SIGTERM)
}

func (v *supervision) onLost(node int, reason string) {
	v.handles[node] = nil
	lost := v.exits.lose(node)
	message := fmt.Sprintf("node %s is lost: %s", v.specs[node].Node, reason)
	if !v.invocation.Step.NoKill {
		v.fail(1, message)
		return
	}
	v.console.error(message + "; the other nodes go on (--no-kill)")
	for _, rank := range lost {
		v.exchange.Exited(rank, 1)
	}
}

// fail ends the step for a cause that is not a task's own status. The first cause is the one told.
func (v *supervision) fail(exitCode int, reason string) {
	if v.exits.settled == nil {
		v.reportFailures()
		if reason != "" {
			v.console.error(reason)
		}
	}
	v.exits.settle(exitCode)
	v.exits.silent = true
	v.kill()
}

func (v *supervision) onSignal(number syscall.Signal) {
	v.launcher.job.NoteSignal(number)
	switch {
	case slices.Contains(v.invocation.Step.IgnoredSignals, number), number == unix.SIGALRM:
	case number == unix.SIGWINCH:
		if size := v.routes.terminal.size(); size != nil {
			v.sendAll(share.Order{Kind: share.Resize, Rows: size.Rows, Columns: size.Columns})
		}
	case number == unix.SIGINT:
		v.onInterrupt()
	case number == unix.SIGQUIT:
		v.console.notice("forcing job termination")
		v.cancelWith(unix.SIGKILL)
	case endsStep(number):
		v.cancelWith(number)
	default:
		v.sendAll(share.Order{Kind: share.Signal, Signal: number})
	}
}

func (v *supervision) onInterrupt() {
	again := time.Since(v.lastInterrupt) < doubleInterrupt
	v.lastInterrupt = time.Now()
	switch reaction := v.invocation.Step.Interrupt; {
	case again || reaction == options.InterruptQuits:
		v.console.notice("sending Ctrl-C to StepId=" + v.name())
		v.sendAll(share.Order{Kind: share.Signal, Signal: unix.SIGINT})
		v.after(reportDelay, func() { v.cancelWith(unix.SIGKILL) })
	case reaction == options.InterruptIsForwarded:
		v.sendAll(share.Order{Kind: share.Signal, Signal: unix.SIGINT})
	default:
		v.console.print("interrupt (one more within 1 sec to abort)")
		v.showStates()
	}
}

func (v *supervision) onLedgerSignal(sent ledger.Signal) {
	switch {
	case sent.FromJob:
		v.onJobSignal(sent.Number)
	case sent.Number == unix.SIGTERM || sent.Number == unix.SIGKILL:
		v.console.error(fmt.Sprintf("*** STEP %s ON %s CANCELLED ***", v.name(), v.specs[0].Node))
		v.cancelWith(sent.Number)
	default:
		v.sendAll(share.Order{Kind: share.Signal, Signal: sent.Number})
	}
}

// onJobSignal serves only the tasks forked here. Agents get the job's signals themselves.
func (v *supervision) onJobSignal(number syscall.Signal) {
	order := share.Order{Kind: share.Signal, Signal: number}
	if number == unix.SIGTERM {
		order.Kind, v.ending = share.Terminate, true
	}
	for node, handle := range v.handles {
		if handle != nil && v.launcher.job.IsLocal(v.specs[node].Node) {
			handle.Send(order)
		}
	}
}

// cancelWith ends the step on a request from outside, which a stuck reader or node must not hold up.
func (v *supervision) cancelWith(number syscall.Signal) {
	limit := lastWords
	if number == unix.SIGKILL {
		v.kill()
	} else {
		v.terminate(number)
		limit += v.killWait()
	}
	v.after(limit, func() { v.abandoned = true })
}

func (v *supervision) terminate(number syscall.Signal) {
	v.ending = true
	v.sendAll(share.Order{Kind: share.Terminate, Signal: number})
}

func (v *supervision) kill() {
	v.ending = true
	v.sendAll(share.Order{Kind: share.Kill})
}

// abandon gives up on output that nobody reads, but not on the step's processes.
func (v *supervision) abandon() error {
	v.console.flush(reportDelay)
	allLocal := !slices.ContainsFunc(v.specs, func(spec share.Spec) bool { return !v.launcher.job.IsLocal(spec.Node) })
	if process.Sweep(v.mark) != nil || (v.exits.running > 0 && !allLocal) {
		return errTasksRemain
	}
	if v.outcome.Status == 0 {
		v.outcome.Status = 128 + int(unix.SIGKILL)
	}
	return nil
}
