// Package stall is --stall. Only the nodes see what the tasks write, so each sends a pulse that tells of their progress.
package stall

// This file is the launcher's half.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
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

// Launcher shows the stacks of a step that makes no progress, and ends it.
func Launcher() step.Plugin {
	return step.Plugin{Name: name, Begin: begin, Check: func(request *step.Request, _ slurm.Env) error {
		_, err := parse(request)
		return err
	}}
}

func parse(request *step.Request) (setting, error) {
	given := request.Plugins.Find(name)
	if given == nil {
		return setting{}, nil
	}
	s, err := parseSetting(given.Value)
	return s, given.Invalid(err)
}

type watch struct {
	setting
	silence    silence
	diagnosing bool // the stacks are being taken
	relayed    *relayed
}

func begin(s *step.Step) *step.Hooks {
	given, _ := parse(s.Request) // Check has passed
	if given.Limit == 0 {
		return nil
	}
	w, output := &watch{}, newRelayed(s, given)
	return &step.Hooks{
		Settings: func(*step.Try) any { return &given },
		OnStart: func(t *step.Try) {
			*w = watch{setting: given, relayed: output}
			w.standIn(t)
		},
		OnRelayed: output.take,
		OnMessage: func(t *step.Try, part int, message protocol.PluginMessage) {
			var pulse progress
			message.Unpack(&pulse)
			w.onPulse(t, part, pulse)
		},
	}
}

// standIn keeps the time while no node can send a pulse, on a clock of the launcher's own.
func (w *watch) standIn(t *step.Try) {
	const launcher = -1
	t.After(pulseInterval(w.Limit), func() {
		if t.IsCutOff() {
			w.onPulse(t, launcher, none)
		}
		w.standIn(t)
	})
}

func (w *watch) onPulse(t *step.Try, part int, pulse progress) {
	if w.relayed != nil {
		pulse = max(pulse, w.relayed.measure(t))
	}
	if pulse == printed {
		w.First = 0
	}
	limit := max(w.Limit, w.First)
	reached := w.silence.pulse(part, pulse != none, time.Now(), limit, pulseInterval(w.Limit))
	if !reached || t.IsEnding() || w.diagnosing {
		return
	}
	lack := "written nothing"
	if w.Match != "" {
		lack = "printed no line that matches " + w.Match
	}
	news := fmt.Sprintf("step %s has %s for %s (--stall)", t.Name(), lack, text.Clock(limit))
	if w.Warns {
		t.Console.Print("warning: " + news + ", and goes on")
	} else {
		t.Console.Error(news + ", and is being ended")
		t.Settle(status, stalled)
		t.Result.Failure = &protocol.Failure{Cause: string(stalled)}
	}
	w.diagnosing = true
	running := diagnosis.Step{ID: t.Booking.StepID, Key: t.Key, Tasks: t.Booking.Plan.Tasks, Nodes: t.Result.Nodes, Rehearsed: t.Rehearsal}
	go func() {
		request := probe.Request{GPUs: true, Workers: true, StackLimit: diagnosis.StackLimit}
		survey := diagnosis.Measure(probe.Through(t.Nodes.Open), []diagnosis.Step{running}, request)
		t.Post(func() { w.onDiagnosis(t, survey) })
	}()
}

func (w *watch) onDiagnosis(t *step.Try, survey *diagnosis.Survey) {
	w.diagnosing = false
	places := survey.Places(diagnosis.Essential)
	t.PrintLines(survey.Table() + survey.Stacks(places) + strings.Join(survey.Notes, "\n"))
	if !w.Warns {
		blame(t, places, survey.Unanswered)
		t.Cancel(stalled, protocol.Termination())
	}
}

// blame names the one suspect, or the node that all suspects share. A node that did not answer goes before them.
func blame(t *step.Try, places []diagnosis.Place, unanswered int) {
	failure, plan := t.Result.Failure, &t.Booking.Plan
	if unanswered > 0 {
		_, health := t.Nodes.Allocation()
		if at := slices.IndexFunc(t.Result.Nodes, health.IsOut); at >= 0 && unanswered == 1 {
			failure.Node, failure.Cause = t.Result.Nodes[at], failure.Cause+", and the node does not answer"
		}
		return
	}
	var ranks, tasks []int
	for _, place := range places {
		if place.Suspect {
			ranks, tasks = append(ranks, place.Ranks...), append(tasks, place.Tasks...)
		}
	}
	if len(ranks) == 1 {
		failure.Rank, failure.Task = &ranks[0], &tasks[0]
	}
	for index := range plan.Nodes {
		own := protocol.Ranks(&plan.Nodes[index])
		if len(tasks) > 0 && !slices.ContainsFunc(tasks, func(task int) bool { return !slices.Contains(own, task) }) {
			failure.Node = plan.Nodes[index].Node
		}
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
func (s *silence) pulse(part int, wrote bool, now time.Time, limit, interval time.Duration) (reached bool) {
	if wrote || s.clocks == nil {
		*s = silence{clocks: map[int]silentNode{}}
	}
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
