package options

import (
	"strings"

	"glaunch/engine"
)

// readSharing reads how the step stands to the job's other steps.
func (r *reader) readSharing() {
	request := &r.component.Request
	r.dropSwitchedOff(optExact, optOverlap)
	r.either(optWhole, optExact)
	exclusive := r.isExclusive()
	if r.get(optExclusive).onCommandLine() {
		r.either(optOverlap, optExclusive)
	}
	request.Whole = r.has(optWhole)
	request.Exact = r.has(optExact) || exclusive && !request.Whole
	request.Overcommit = r.on(optOvercommit)
	if request.Whole && request.CPUsPerTask.Given() && !request.Overcommit {
		r.invocation.warn("--whole is ignored, since " + r.get(optCPUsPerTask).String() + " makes the step exact")
	}
	switch {
	case r.on(optExternalLauncher):
		request.Sharing = engine.ExternalLauncher
	case r.has(optOverlap):
		request.Sharing = engine.Overlapping
	}
}

func (r *reader) dropSwitchedOff(ids ...id) {
	for _, id := range ids {
		if r.has(id) && !r.on(id) {
			r.drop(id)
		}
	}
}

// isExclusive reports a bare --exclusive. With a scope it speaks of other jobs, not other steps.
func (r *reader) isExclusive() bool {
	s := r.get(optExclusive)
	switch scope := strings.ToLower(s.text); {
	case !s.given(), scope == "user", scope == "mcs", scope == "topo", scope == "allocation":
		return false
	case scope == "", scope == "exclusive":
		return true
	case s.origin == inherited:
		return isOn(scope)
	}
	r.check(s, s.option.unknownWord(s.text))
	return false
}

// readMemory books only what is on the command line, so that steps can share what the job asked for.
func (r *reader) readMemory() {
	r.either(optMem, optMemPerGPU) // of several variables some are an earlier job's, so the one that limits least counts
	r.either(optMem, optMemPerCPU)
	r.either(optMemPerGPU, optMemPerCPU)
	for _, id := range [...]id{optMem, optMemPerCPU, optMemPerGPU} {
		if s := r.get(id); s.onCommandLine() {
			r.noteSpelling(s.option.name, s)
		}
	}
	request := &r.component.Request
	memory := &request.JobMemory
	if r.get(optMem).onCommandLine() || r.get(optMemPerCPU).onCommandLine() || r.get(optMemPerGPU).onCommandLine() {
		memory = &request.Memory
	}
	*memory = engine.MemoryRequest{
		PerNodeMB: valueOf(r, optMem, parseMegabytes),
		PerCPUMB:  valueOf(r, optMemPerCPU, parseMegabytes),
		PerGPUMB:  valueOf(r, optMemPerGPU, parseMegabytes),
	}
}
