package stall

// This file sends a node's pulses.

import (
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/node"
)

// Node tells the launcher whether its tasks make progress.
func Node() node.Plugin { return node.Plugin{Name: name, Watches: true, Prepare: prepare} }

// progress is a pulse: what the tasks have done since the last one.
type progress int

const (
	none    progress = iota
	alive            // they wrote to a file, or a slow reader holds them up
	printed          // output that counts, which also ends the longer start
)

func pulseInterval(limit time.Duration) time.Duration {
	return min(max(limit/25, 100*time.Millisecond), 30*time.Second)
}

type monitor struct {
	*node.Tasks
	pattern  *regexp.Regexp // nil if all writing counts
	matchers map[[2]int]*matcher
	printed  atomic.Bool
	flowed   atomic.Bool // any output, also what does not match
	writes   probe.Writes
}

func prepare(t *node.Tasks) (_ *node.Hooks, err error) {
	var given setting
	if !t.Settings(name, &given) {
		return nil, nil
	}
	m := &monitor{Tasks: t, matchers: map[[2]int]*matcher{}}
	if given.Match != "" {
		m.pattern, err = regexp.Compile(given.Match)
	}
	return &node.Hooks{
		BeforeFork: unbufferPython, OnOutput: m.take,
		OnStart: func() { go m.sendPulses(pulseInterval(given.Limit)) },
		OnEnd: func() {
			if m.printed.Load() {
				t.Tell(name, new(printed))
			}
		},
	}, err
}

// unbufferedPython is needed because Python keeps a buffer of its own, which no probe sees.
const unbufferedPython = "PYTHONUNBUFFERED=1"

func unbufferPython(fork *node.Fork) error {
	fork.Variables = append(fork.Variables, unbufferedPython)
	return nil
}

// take is never called twice at once.
func (m *monitor) take(rank, descriptor int, data []byte) {
	if m.pattern == nil {
		m.printed.Store(true)
		return
	}
	m.flowed.Store(true)
	stream, pattern := [2]int{rank, descriptor}, m.pattern
	if m.matchers[stream] == nil {
		m.matchers[stream] = &matcher{}
	}
	if m.printed.Load() {
		pattern = nil
	}
	if m.matchers[stream].take(data, pattern) {
		m.printed.Store(true)
	}
}

// sendPulses sends none while the tasks are suspended, so that their time does not count.
func (m *monitor) sendPulses(interval time.Duration) {
	for m.Pause(interval) {
		if pulse := m.measure(); pulse != none || m.clockRuns() {
			m.Tell(name, &pulse)
		}
	}
}

// clockRuns is false too on a node that has none of Slurm's tasks, since those may be yet to come.
func (m *monitor) clockRuns() bool {
	pids := m.PIDs()
	return !probe.AllStopped(pids) && (len(pids) > 0 || !m.IsWatched())
}

// measure looks into the processes only when their pipes have shown nothing.
func (m *monitor) measure() progress {
	flowed := m.flowed.Swap(false)
	if m.printed.Swap(false) {
		return printed
	}
	earlier := m.writes
	m.writes = probe.ReadWrites(m.Tracker)
	wrote, buffered := m.writes.Since(earlier)
	switch {
	case slices.ContainsFunc(buffered, func(text string) bool { return m.pattern == nil || anyLineMatches([]byte(text), m.pattern) }):
		return printed
	case wrote && m.pattern == nil, m.IsWriting() && !flowed, m.IsStarting():
		return alive
	}
	return none
}
