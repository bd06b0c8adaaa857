package options

import (
	"strings"

	"glaunch/engine"
)

// settleHint keeps a hint only if nothing as strong says how to use a core's threads.
// A hint that stands cancels what it beat. --cpu-bind=auto works with a hint, so it is no rival.
func (r *reader) settleHint(cpus *cpuBinding) {
	s := r.get(optHint)
	if !s.given() {
		return
	}
	hint := r.parseHint(s)
	rivals := [...]id{optTasksPerCore, optThreadsPerCore, optCoresPerSocket, optSocketsPerNode, optExtraNodeInfo}
	for _, rival := range rivals {
		if r.get(rival).origin >= s.origin {
			return
		}
	}
	if cpus.Mode != engine.BindAuto {
		if cpus.origin >= s.origin {
			return
		}
		*cpus = cpuBinding{BindReport: BindReport{Verbose: cpus.Verbose}}
	}
	r.dropInherited(rivals[:]...)
	r.component.Request.Hint = hint
	if hint != engine.HintMultithread {
		r.export("SLURM_THREADS_PER_CORE", "1")
	}
}

func (r *reader) parseHint(s setting) (hint engine.Hint) {
	for word := range strings.SplitSeq(strings.ToLower(s.text), ",") {
		switch word {
		case "nomultithread":
			hint = engine.HintNoMultithread
		case "multithread":
			hint = engine.HintMultithread
		case "compute_bound":
			hint = engine.HintComputeBound
		case "memory_bound":
			hint = engine.HintMemoryBound
		default:
			r.check(s, s.option.unknownWord(word))
		}
	}
	return hint
}
