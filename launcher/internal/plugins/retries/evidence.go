package retries

// This file decides which nodes are to blame. It does no I/O.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"glaunch/launcher/internal/protocol"
)

// standing is what speaks against a node, from the least.
type standing int

const (
	clean     standing = iota
	doubted            // it works now, but was lost, or failed a check or another step
	suspected          // it was the first cause twice running
	unfit              // it failed its latest check
	absent             // it does not answer
)

// trial is a suspect's replacement. If the failure follows the rank to the spare, the node was not its cause.
type trial struct {
	suspect, cause string
	took           time.Duration // how long that failure took to come
}

type evidence struct {
	standings map[string]standing
	reasons   map[string]string
	trials    map[string]trial  // by spare
	excused   map[string]string // the cause that has followed its rank to a node
	last      protocol.Failure  // of the try before, if it pointed at a node
	lastTook  time.Duration

	verdicts protocol.Verdicts
	untold   []protocol.BadNode // to the history
}

func newEvidence() *evidence {
	return &evidence{standings: map[string]standing{}, reasons: map[string]string{}, trials: map[string]trial{}, excused: map[string]string{}}
}

// ended is how a try went.
type ended struct {
	nodes, lost []string
	failure     *protocol.Failure
	took        time.Duration
}

// noteTry returns a suspect that has turned out to be healthy, if any.
func (e *evidence) noteTry(try ended) (cleared string) {
	last := e.last
	e.last, e.lastTook = protocol.Failure{}, max(e.lastTook, try.took)
	if len(try.lost) == 1 || len(try.lost) < len(try.nodes)-1 { // all but the launcher's own is that node's link
		for _, node := range try.lost {
			e.blame(node, doubted, "it was lost")
		}
	}
	if node := try.failure.NodeToBlame(len(try.nodes)); node != "" && len(try.lost) == 0 {
		switch open, onTrial := e.trials[node]; {
		case onTrial && open.cause == try.failure.Cause:
			delete(e.trials, node)
			e.clear(open.suspect)
			cleared, e.excused[node] = open.suspect, open.cause
		case e.excused[node] == try.failure.Cause:
		case last.Node == node:
			e.last = *try.failure
			e.set(node, suspected, "it was the first cause twice running")
		default:
			e.last, e.lastTook = *try.failure, try.took
		}
	}
	e.closeTrials(func(open trial) bool { return try.took > 2*open.took })
	return cleared
}

// noteReplacement puts a suspect on trial. Until that is decided, other steps keep off it.
func (e *evidence) noteReplacement(node, spare string) {
	if e.standings[node] == suspected {
		e.trials[spare] = trial{node, e.last.Cause, e.lastTook}
		e.avoid(node)
	}
}

// closeTrials upholds the suspicions that a spare has had its time to refute.
func (e *evidence) closeTrials(isOver func(trial) bool) {
	for _, spare := range slices.Sorted(maps.Keys(e.trials)) {
		if open := e.trials[spare]; isOver(open) {
			delete(e.trials, spare)
			e.untold = append(e.untold, protocol.BadNode{Node: open.suspect, Why: "it was the first cause twice running: " + open.cause})
		}
	}
}

// noteCheck takes a node's answer, with what is wrong if anything is. It tells whether that is news.
func (e *evidence) noteCheck(node string, found standing, why string) (isNews bool) {
	before := e.standings[node]
	switch {
	case found == unfit && before != unfit:
		e.blame(node, unfit, why)
		e.avoid(node)
	case found == absent:
		e.set(node, absent, cmp.Or(e.reasons[node], why))
	case found == clean && before >= unfit:
		e.standings[node] = doubted
	}
	return found > clean && found != before
}

func (e *evidence) set(node string, to standing, why string) {
	e.standings[node], e.reasons[node] = to, why
}

func (e *evidence) blame(node string, to standing, why string) {
	e.set(node, max(to, e.standings[node]), why)
	e.untold = append(e.untold, protocol.BadNode{Node: node, Why: why})
}

func (e *evidence) avoid(node string) {
	e.verdicts = protocol.Verdicts{Bad: append(without(e.verdicts.Bad, node), node), Cleared: without(e.verdicts.Cleared, node)}
}

func (e *evidence) clear(node string) {
	if e.standings[node] == suspected {
		e.set(node, clean, "")
		e.verdicts = protocol.Verdicts{Bad: without(e.verdicts.Bad, node), Cleared: append(without(e.verdicts.Cleared, node), node)}
	}
}

func without(nodes []string, node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(other string) bool { return other == node })
}

// prefers tells whether a spare is a better place than a node of the step. One suspect is no better than another.
func (e *evidence) prefers(spare, node string) bool {
	return e.standings[spare] < min(e.standings[node], unfit)
}
