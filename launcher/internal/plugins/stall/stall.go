// Package stall is --stall. Only the nodes see all output, so each sends a pulse that says whether its tasks have written.
package stall

// This file is the launcher's half.

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/text"
)

const (
	name = "stall"
	// status is that of timeout(1).
	status = 124

	stalled protocol.Ending = "stalled"
)

// Launcher shows the stacks of a step that has fallen silent, and ends it.
func Launcher() step.Plugin {
	return step.Plugin{Name: name, Begin: begin, Check: func(request *step.Request, _ slurm.Env) error {
		_, err := parse(request)
		return err
	}}
}

type setting struct {
	limit time.Duration // 0 means for ever
	warns bool          // the step goes on after the report
}

func parse(request *step.Request) (s setting, err error) {
	given := request.Plugins.Find(name)
	if given == nil {
		return s, nil
	}
	limit, action, hasAction := strings.Cut(given.Value, ",")
	s.warns = strings.EqualFold(action, "warn")
	if hasAction && !s.warns {
		return s, given.Invalid(errors.New("only warn may follow the time, as in 10,warn"))
	}
	s.limit, err = options.ParseTimeLimit(limit)
	return s, given.Invalid(err)
}

type watch struct {
	setting
	silence    silence
	diagnosing bool // the stacks are being taken
}

func begin(s *step.Step) *step.Hooks {
	given, _ := parse(s.Request) // Check has passed
	if given.limit == 0 {
		return nil
	}
	w := &watch{}
	return &step.Hooks{
		Settings:  func(*step.Try) any { return &given.limit },
		OnStart:   func(*step.Try) { *w = watch{setting: given} },
		OnMessage: w.onPulse,
	}
}

func (w *watch) onPulse(t *step.Try, part int, message protocol.PluginMessage) {
	var wrote bool
	message.Unpack(&wrote)
	reached := w.silence.pulse(part, wrote, time.Now(), w.limit)
	if !reached || t.IsEnding() || w.diagnosing {
		return
	}
	news := fmt.Sprintf("step %s has written nothing for %s (--stall)", t.Name(), text.Clock(w.limit))
	if w.warns {
		t.Console.Print("warning: " + news + ", and goes on")
	} else {
		t.Console.Error(news + ", and is being ended")
		t.Settle(status, stalled)
	}
	w.diagnosing = true
	running := diagnosis.Step{ID: t.Booking.StepID, Key: t.Key, Tasks: t.Booking.Plan.Tasks, Nodes: t.Result.Nodes, Rehearsed: t.Rehearsal}
	go func() {
		survey := diagnosis.Measure(probe.Through(t.Nodes.Open), []diagnosis.Step{running}, probe.Request{GPUs: true, StackLimit: diagnosis.StackLimit})
		t.Post(func() { w.onDiagnosis(t, survey) })
	}()
}

func (w *watch) onDiagnosis(t *step.Try, survey *diagnosis.Survey) {
	w.diagnosing = false
	t.PrintLines(survey.Table() + survey.Stacks(diagnosis.Essential) + strings.Join(survey.Notes, "\n"))
	if !w.warns {
		t.Cancel(stalled, protocol.Termination())
	}
}

// silence measures how long no task has written. Each node has a clock of its own, which stands while it sends no pulse.
type silence struct {
	clocks map[int]silentNode
	told   bool
}

type silentNode struct {
	lastPulse time.Time
	counted   time.Duration
}

// pulse tells, once for each silence, that it has reached the limit.
func (s *silence) pulse(part int, wrote bool, now time.Time, limit time.Duration) (reached bool) {
	if wrote || s.clocks == nil {
		*s = silence{clocks: map[int]silentNode{}}
	}
	interval := pulseInterval(limit)
	clock, runs := s.clocks[part]
	if runs { // after a longer gap, the node or this launcher was suspended
		clock.counted += min(now.Sub(clock.lastPulse), 2*interval)
	}
	s.clocks[part] = silentNode{now, clock.counted}
	// Another node's news of output can be one interval late.
	reached = !s.told && clock.counted >= limit+interval
	s.told = s.told || reached
	return reached
}
