package stall

// This file watches the output of a step of the real srun, which passes through no agent.

import (
	"regexp"
	"slices"
	"sync"

	"glaunch/launcher/internal/step"
)

type relayed struct {
	mutex   sync.Mutex
	monitor monitor
}

// newRelayed returns nil for a step whose nodes see its output.
func newRelayed(s *step.Step, given setting) *relayed {
	if s.Delegate == nil {
		return nil
	}
	first := &s.Request.Components[0]
	first.Variables = append(slices.Clip(first.Variables), unbufferedPython)
	r := &relayed{monitor: monitor{matchers: map[[2]int]*matcher{}}}
	if given.Match != "" {
		r.monitor.pattern = regexp.MustCompile(given.Match) // Check has passed
	}
	return r
}

func (r *relayed) take(destination int, data []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.monitor.take(0, destination, data)
}

func (r *relayed) measure(t *step.Try) progress {
	flowed, counts := r.monitor.flowed.Swap(false), r.monitor.printed.Swap(false)
	switch {
	case counts:
		return printed
	case t.IsRelaying() && !flowed:
		return alive
	}
	return none
}
