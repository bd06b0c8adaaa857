package step

// This file acts on the signals for a running try, whoever sent them.

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
)

const doubleInterrupt = time.Second

func (t *Try) onSignal(signal protocol.Signal) {
	slog.Debug("signal for the step", "step", t.Booking.StepID, "signal", signal)
	if signal.Warns() {
		t.Result.Warned = signal.Number
	}
	if signal.Warns() || signal.Ends() {
		t.Signalled = time.Now()
	}
	switch {
	case signal.IsJobs():
		t.onJobSignal(signal)
	case signal.Intent == protocol.Ignore:
	case signal.Intent == protocol.Resize:
		t.wiring.terminal.resume()
		if size := t.wiring.terminal.size(); size != nil {
			t.sendAll(protocol.Request{Kind: protocol.ResizeWindow, Size: *size})
		}
	case signal.Cancels():
		t.onCancel(signal)
	case signal.Ends() && signal.Source == protocol.FromLauncher:
		t.onInterrupt(signal)
	default:
		t.signalTasks(signal)
	}
}

func (t *Try) signalTasks(signal protocol.Signal) {
	t.sendAll(signal.Request())
	for _, hooks := range t.hooks {
		if hooks.OnSignal != nil {
			hooks.OnSignal(t, signal)
		}
	}
}

// onJobSignal comes from every node, whose tasks have had it.
func (t *Try) onJobSignal(signal protocol.Signal) {
	if signal.Ends() && !slices.ContainsFunc(t.Result.JobSignals, protocol.Signal.Ends) {
		t.Console.Error(fmt.Sprintf("*** STEP %s ON %s CANCELLED AT %s ***", t.Name(), t.NodeName(0), time.Now().Format("2006-01-02T15:04:05")))
	}
	if signal.Ends() {
		t.Stopped = true
		t.beginGrace()
	}
	if !slices.ContainsFunc(t.Result.JobSignals, func(had protocol.Signal) bool { return had.Number == signal.Number }) {
		t.Result.JobSignals = append(t.Result.JobSignals, signal)
	}
}

func (t *Try) onCancel(signal protocol.Signal) {
	if signal.Source == protocol.FromUser {
		t.Console.Error(fmt.Sprintf("*** STEP %s ON %s CANCELLED ***", t.Name(), t.NodeName(0)))
	} else if signal.Intent == protocol.Kill && signal.Source != protocol.FromStep {
		t.Console.Notice("forcing job termination")
	}
	t.cutShort(signal)
	t.Cancel(protocol.Cancelled, signal)
}

// cutShort keeps tasks that leave politely from passing for work that was done.
func (t *Try) cutShort(signal protocol.Signal) {
	t.Stopped = true
	if signal.Intent == protocol.Kill {
		signal = protocol.Killing()
	}
	if t.exits.running > 0 {
		t.leastStatus = cmp.Or(t.leastStatus, 128+int(signal.Number))
	}
}

// onInterrupt is Ctrl-C. The tasks get it from the step, since no job's signal can be its echo.
func (t *Try) onInterrupt(signal protocol.Signal) {
	again := time.Since(t.lastInterrupt) < doubleInterrupt
	t.lastInterrupt = time.Now()
	if t.Delegate != nil { // srun has the same rules
		t.Stopped = t.Stopped || t.Request.Interrupt == options.InterruptIsForwarded
		if again || t.Request.Interrupt == options.InterruptQuits {
			t.cutShort(signal)
			t.noteEnding(protocol.Cancelled)
		}
		t.sendAll(signal.Request())
		return
	}
	signal.Source = protocol.FromStep
	switch reaction := t.Request.Interrupt; {
	case again || reaction == options.InterruptQuits:
		t.Console.Notice("sending Ctrl-C to StepId=" + t.Name())
		t.cutShort(signal)
		t.noteEnding(protocol.Cancelled)
		t.signalTasks(signal)
		t.After(reportDelay, func() { t.Cancel(protocol.Cancelled, protocol.Killing()) })
	case reaction == options.InterruptIsForwarded:
		t.Stopped = true
		t.signalTasks(signal)
	default:
		t.Console.Print("interrupt (one more within 1 sec to abort)")
		t.showStates()
	}
}
