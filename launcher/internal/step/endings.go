package step

// This file holds the rules for what ends a step early: failures, limits and signals.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
)

const (
	reportDelay     = 50 * time.Millisecond // lets tasks that fail together share a line
	doubleInterrupt = time.Second
	// lastWords is how long a killed step may take to hand over its output.
	lastWords = 2 * time.Second
)

var errTasksRemain = errors.New("some tasks have not ended after SIGKILL; their resources stay booked until they have")

func (v *supervision) onExit(part int, report node.Report) {
	v.result.Add(report.Rank, v.nodeName(part), report.CPUTime, report.PeakMemoryKB)
	if first := v.exits.add(part, report); first {
		v.after(reportDelay, v.reportFailures)
	}
	v.judge(report)
}

// beginGrace keeps a task that ends on the job's SIGTERM from cutting short the others' time. If the job goes on, its end counts afterwards.
func (v *supervision) beginGrace() {
	v.graces++
	v.after(v.Site.KillWait, func() {
		exits := v.unjudged
		v.graces, v.unjudged = v.graces-1, nil
		for _, report := range exits {
			v.judge(report)
		}
	})
}

func (v *supervision) isEnding() bool { return v.ending || v.graces > 0 }

// judge applies the rules by which one task's end is that of the others.
func (v *supervision) judge(report node.Report) {
	if v.isEnding() {
		v.unjudged = append(v.unjudged, report)
		return
	}
	status := process.ShellStatus(report.Status)
	v.mpi.exited(report.Rank, status)
	if status != 0 && chosen(v.request.KillOnBadExit, v.Site.KillOnBadExit) || report.OutOfMemory && v.request.OOMKillStep {
		v.exits.settle(v.exits.status())
		v.noteEnding(v.exits.ending())
		if v.exits.running > 0 {
			v.reportFailures()
			v.Console.Notice("Terminating StepId=" + v.name())
		}
		v.terminate(unix.SIGTERM, node.ByStep)
	} else if wait := chosen(v.request.Wait, v.Site.WaitTime); wait > 0 && !v.waiting {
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

// noteEnding keeps the first cause.
func (v *supervision) noteEnding(ending history.Ending) {
	v.result.Ending = cmp.Or(v.result.Ending, ending)
}

func (v *supervision) reportFailures() {
	for _, line := range v.exits.takeFailures(v.name()) {
		v.Console.Error(line)
	}
}

func (v *supervision) showStates() {
	for _, line := range v.exits.states() {
		v.Console.Print("StepId=" + v.name() + " " + line)
	}
}

func (v *supervision) onWaitOver(wait time.Duration) {
	if v.exits.running > 0 && !v.isEnding() {
		v.Console.Error(fmt.Sprintf("the first task exited %v ago (--wait), so the others are killed", wait))
		v.showStates()
		v.kill()
	}
}

// onTimeLimit comes from every node. They keep the time, since they alone know when the job was suspended.
func (v *supervision) onTimeLimit() {
	if v.timedOut {
		return
	}
	v.timedOut = true
	v.Console.Error(fmt.Sprintf("*** STEP %s ON %s CANCELLED AT %s DUE TO TIME LIMIT ***", v.name(), v.nodeName(0), time.Now().Format("2006-01-02T15:04:05")))
	v.noteEnding(history.TimedOut)
	v.cancelWith(unix.SIGTERM, node.ByStep)
}

func (v *supervision) onLost(part int, reason string) {
	lost := v.exits.lose(part)
	message := fmt.Sprintf("the tasks on %s are lost: %s", v.nodeName(part), reason)
	if v.noteEnding(history.NodeLost); !v.request.NoKill {
		v.fail(1, message)
		return
	}
	v.Console.Error(message + "; the other nodes go on (--no-kill)")
	for _, rank := range lost {
		v.mpi.exited(rank, 1)
	}
}

// fail ends the step for a cause that is not a task's own status. The first cause is the one told.
func (v *supervision) fail(exitCode int, reason string) {
	if v.exits.settled == nil {
		v.reportFailures()
		if reason != "" {
			v.Console.Error(reason)
		}
	}
	v.exits.settle(exitCode)
	v.exits.silent = true
	v.kill()
}

func (v *supervision) onSignal(number syscall.Signal) {
	switch {
	case slices.Contains(v.request.IgnoredSignals, number), number == unix.SIGALRM:
	case number == unix.SIGWINCH, number == unix.SIGCONT:
		v.routes.terminal.resume()
		if size := v.routes.terminal.size(); size != nil {
			v.sendAll(node.Order{Kind: node.Resize, Rows: size.Rows, Columns: size.Columns})
		}
	case number == unix.SIGINT:
		v.onInterrupt()
	case number == unix.SIGQUIT:
		v.Console.Notice("forcing job termination")
		v.cancelWith(unix.SIGKILL, node.ByStep)
	case v.request.EndedBy(number):
		v.cancelWith(number, node.ToLauncher)
	default:
		v.sendAll(node.Order{Kind: node.Signal, Signal: number, Cause: node.ToLauncher})
	}
}

func (v *supervision) onInterrupt() {
	again := time.Since(v.lastInterrupt) < doubleInterrupt
	v.lastInterrupt = time.Now()
	switch reaction := v.request.Interrupt; {
	case again || reaction == options.InterruptQuits:
		v.Console.Notice("sending Ctrl-C to StepId=" + v.name())
		v.noteEnding(history.Cancelled)
		v.sendAll(node.Order{Kind: node.Signal, Signal: unix.SIGINT})
		v.after(reportDelay, func() { v.cancelWith(unix.SIGKILL, node.ByStep) })
	case reaction == options.InterruptIsForwarded:
		v.sendAll(node.Order{Kind: node.Signal, Signal: unix.SIGINT})
	default:
		v.Console.Print("interrupt (one more within 1 sec to abort)")
		v.showStates()
	}
}

func (v *supervision) onLedgerSignal(sent ledger.Signal) {
	if sent.Number == unix.SIGKILL || sent.Number == unix.SIGTERM && !sent.Plain {
		v.Console.Error(fmt.Sprintf("*** STEP %s ON %s CANCELLED ***", v.name(), v.nodeName(0)))
		v.cancelWith(sent.Number, node.ByStep)
	} else {
		v.sendAll(node.Order{Kind: node.Signal, Signal: sent.Number})
	}
}

// cancelWith ends the step on a request from outside, which a stuck reader or node must not hold up.
func (v *supervision) cancelWith(number syscall.Signal, cause node.Cause) {
	v.noteEnding(history.Cancelled)
	limit := lastWords
	if number == unix.SIGKILL {
		v.kill()
	} else {
		v.terminate(number, cause)
		limit += v.Site.KillWait
	}
	v.after(limit, func() { v.abandoned = true })
}

func (v *supervision) terminate(number syscall.Signal, cause node.Cause) {
	v.ending = true
	v.sendAll(node.Order{Kind: node.Terminate, Signal: number, Cause: cause})
}

func (v *supervision) kill() {
	v.ending = true
	if !v.killed {
		v.killed = true
		v.sendAll(node.Order{Kind: node.Kill})
	}
}

// abandon gives up on output that nobody reads, but not on the step's processes.
func (v *supervision) abandon() error {
	v.Console.Flush(reportDelay)
	var unended []string
	for part, handle := range v.handles {
		if handle != nil {
			unended = append(unended, v.nodeName(part))
		}
	}
	if v.Nodes.Sweep(v.key, unended) != nil {
		return errTasksRemain
	}
	v.result.Status = cmp.Or(v.result.Status, 128+int(unix.SIGKILL))
	return nil
}
