package step

// This file is --stall. Only the nodes see all output, so each sends a pulse that says whether its tasks have written.

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/text"
)

// stalledStatus is that of timeout(1).
const stalledStatus = 124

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
func (s *silence) pulse(part int, wrote bool, now time.Time, limit time.Duration) (stalled bool) {
	if wrote || s.clocks == nil {
		*s = silence{clocks: map[int]silentNode{}}
	}
	interval := node.PulseInterval(limit)
	clock, runs := s.clocks[part]
	if runs { // after a longer gap, the node or this launcher was suspended
		clock.counted += min(now.Sub(clock.lastPulse), 2*interval)
	}
	s.clocks[part] = silentNode{now, clock.counted}
	// Another node's news of output can be one interval late.
	stalled = !s.told && clock.counted >= limit+interval
	s.told = s.told || stalled
	return stalled
}

func (v *supervision) onPulse(part int, wrote bool) {
	stall := v.request.Stall
	if !v.silence.pulse(part, wrote, time.Now(), stall.Limit) || v.isEnding() || v.diagnosing {
		return
	}
	message := fmt.Sprintf("step %s has written nothing for %s (--stall)", v.name(), text.Clock(stall.Limit))
	if stall.Warns {
		v.Console.Print("warning: " + message + ", and goes on")
	} else {
		v.Console.Error(message + ", and is being ended")
		v.exits.settle(stalledStatus)
		v.noteEnding(history.Stalled)
	}
	v.diagnosing = true
	step := diagnosis.Step{ID: v.booking.StepID, Key: v.key, Tasks: v.booking.Plan.Tasks, Rehearsed: v.Rehearsal}
	for part := range v.booking.Plan.Nodes {
		step.Nodes = append(step.Nodes, v.nodeName(part))
	}
	go func() {
		survey := diagnosis.Measure(v.probe, []diagnosis.Step{step}, probe.Request{GPUs: true, StackLimit: diagnosis.StackLimit})
		v.post(func() { v.onDiagnosis(survey) })
	}()
}

// probe asks a node's agent, or looks from here if the tasks are this process's.
func (v *supervision) probe(name string, request probe.Request) (probe.Reply, error) {
	if agents, ok := v.Nodes.(interface {
		Probe(string, probe.Request) (probe.Reply, error)
	}); ok {
		return agents.Probe(name, request)
	}
	return probe.Answer(v.Supervisor, request), nil
}

func (v *supervision) onDiagnosis(survey *diagnosis.Survey) {
	v.diagnosing = false
	v.printLines(survey.Table() + survey.Stacks(diagnosis.Essential) + strings.Join(survey.Notes, "\n"))
	if !v.request.Stall.Warns {
		v.exits.silent = true
		v.cancelWith(unix.SIGTERM, node.ByStep)
	}
}

func (v *supervision) printLines(block string) {
	for line := range strings.Lines(block) {
		v.Console.Print(strings.TrimSuffix(line, "\n"))
	}
}
