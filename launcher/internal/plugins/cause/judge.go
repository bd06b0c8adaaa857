package cause

// This file decides which failure came first. The order of exits is poor evidence: a rank that throws often exits after
// its victims. So it asks in turn who was killed or crashed, who complained first, and who differs from the crowd.

import (
	"cmp"
	"slices"
	"time"
)

const (
	// tie is the lead that scheduling alone can give.
	tie = 50 * time.Millisecond
	// lag is how much later than its victims' complaints a death can be seen.
	lag = time.Second
	// lateWords is how long after its victims a rank can print, as when it first closes its connections.
	lateWords = 3 * time.Second
	// recent is how long an error stays evidence against a rank that lived on.
	recent     = time.Minute
	mostGroups = 64
)

// finding is the first cause: one witness, several that failed alike, or several between which it cannot tell.
type finding struct {
	first  []witness
	unsure bool
}

// group is witnesses that failed alike, by the time of their first sign.
type group struct {
	members []witness
	at      time.Duration
	words   []string // of the message; nil if they are alike by their ending
}

// judge returns nothing if no witness failed by itself.
func judge(all []witness) finding {
	own := where(all, func(w witness) bool { return w.Ending.own() })
	if len(own) == 0 {
		return finding{}
	}
	slices.SortStableFunc(own, func(a, b witness) int { return cmp.Compare(a.Ending.At, b.Ending.At) })
	firstExit := own[0].Ending.At
	if struck := struckDown(own, all); len(struck) > 0 {
		return finding{first: struck}
	}
	// A rank that was told to end had failed before, if it had just thrown.
	threw := func(w witness) bool {
		lead := firstExit - w.Message.At
		return w.Message.Severity == fatal && lead > -tie && lead <= recent
	}
	groups := groupAlike(slices.Concat(own, where(all, func(w witness) bool { return !w.Ending.own() && threw(w) })))
	lingering := where(all, func(w witness) bool { return !w.Ending.own() && !threw(w) && w.Message.Severity >= grave })
	return decide(groups, joinGroups(groups, lingering))
}

// struckDown returns who died of a signal or for memory, which is seldom a victim's end, unless others clearly failed before.
func struckDown(own, all []witness) []witness {
	struck := where(own, func(w witness) bool {
		return w.Ending.OutOfMemory || w.Ending.crashed() || w.Ending.killed() && !w.Ending.Aborted
	})
	if len(struck) == 0 {
		return nil
	}
	first := struck[0].Ending
	threwBefore := slices.ContainsFunc(all, func(w witness) bool {
		lead := first.At - w.Message.At
		return w.Message.Severity == fatal && lead > lag && lead < 10*lag && w.Ending.At != first.At
	})
	if !first.OutOfMemory && first.At-own[0].Ending.At > lag || first.At-own[0].Ending.At > recent || first.crashed() && threwBefore {
		return nil
	}
	same := where(struck, func(w witness) bool { return w.Ending.String() == first.String() })
	if len(same) > 1 && same[1].Ending.At-first.At <= lag {
		return same
	}
	return struck[:1]
}

// groupAlike returns the earliest group first.
func groupAlike(witnesses []witness) (groups []*group) {
	// Where most fail without a word, what one said at its start is no last word.
	mostlySilent := 2*len(where(witnesses, func(w witness) bool { return w.Message.Severity < grave })) > len(witnesses)
	// MPI_Abort kills the others. One that has ended by itself without an error, though seen later, is what the caller ran into.
	aborted := slices.ContainsFunc(witnesses, func(w witness) bool { return w.Ending.Aborted })
	for _, w := range witnesses {
		said := w.Message
		if said.Severity < fatal && mostlySilent && 2*said.At < w.Ending.At {
			said = message{}
		}
		next := &group{members: []witness{w}, at: w.Ending.At}
		if said.Severity >= grave {
			next.at, next.words = min(said.At, next.at), vocabulary(said.Key)
		} else if aborted && !w.Ending.Aborted {
			next.at -= lag
		}
		if at := slices.IndexFunc(groups[:min(len(groups), mostGroups)], next.resembles); at >= 0 {
			groups[at].members, groups[at].at = append(groups[at].members, w), min(groups[at].at, next.at)
		} else {
			groups = append(groups, next)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.at, b.at) })
	return groups
}

func (g *group) resembles(other *group) bool {
	if g.words != nil || other.words != nil {
		return g.words != nil && other.words != nil && alike(g.words, other.words)
	}
	a, b := g.members[0], other.members[0]
	justSaid := func(w witness) bool { return w.Message.Severity > silent && 2*w.Message.At >= w.Ending.At }
	return a.Ending.String() == b.Ending.String() && (!justSaid(a) && !justSaid(b) || alike(vocabulary(a.Message.Key), vocabulary(b.Message.Key)))
}

// joinGroups adds the witnesses that said the same as a group, and returns the rest.
func joinGroups(groups []*group, witnesses []witness) (rest []witness) {
	for _, w := range witnesses {
		own := &group{members: []witness{w}, words: vocabulary(w.Message.Key)}
		if at := slices.IndexFunc(groups[:min(len(groups), mostGroups)], own.resembles); at >= 0 && own.words != nil {
			groups[at].members = append(groups[at].members, w)
		} else {
			rest = append(rest, w)
		}
	}
	return rest
}

// decide weighs the groups. The lingering are ranks that printed some other error, and lived until they were told to end.
func decide(groups []*group, lingering []witness) finding {
	first := groups[0]
	crowd := slices.MaxFunc(groups, func(a, b *group) int { return len(a.members) - len(b.members) })
	if len(crowd.members) == 1 {
		crowd = nil
	}
	earlier := where(lingering, func(w witness) bool {
		return first.words != nil && w.Message.At < first.at && (w.Message.Severity == fatal && first == crowd || first.at-w.Message.At <= recent)
	})
	if first == crowd {
		odd := where(groups[1:], func(g *group) bool { return g.at-first.at <= lateWords && len(g.members) < len(crowd.members) })
		switch {
		case len(odd) == 1:
			return finding{first: odd[0].members}
		case len(odd) > 1:
			return finding{first: leaders(append([]*group{first}, odd...)), unsure: true}
		case len(earlier) == 1:
			return finding{first: earlier}
		}
		return finding{first: first.members}
	}
	// A death that comes before the first complaint needs no lead.
	rivals := where(groups[1:], func(g *group) bool {
		return g != crowd && g.at-first.at < tie && (first.words != nil || g.words == nil)
	})
	if len(rivals) > 0 {
		return finding{first: leaders(append([]*group{first}, rivals...)), unsure: true}
	}
	// A lone rank that complained and exited may be a victim, or the earlier message may have been harmless.
	if end := first.members[0].Ending; len(groups) == 1 && len(earlier) == 1 && !end.Aborted && end.signal() == 0 {
		return finding{first: append(earlier, first.members[0]), unsure: true}
	}
	return finding{first: first.members}
}

func leaders(groups []*group) (first []witness) {
	for _, g := range groups {
		first = append(first, g.members[0])
	}
	return first
}

func where[T any](values []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return !wanted(value) })
}

// precedesLoss tells whether the finding stands beside a lost node. A loss is noticed late, well after its victims have failed.
func (f finding) precedesLoss(noticed time.Duration) bool {
	if len(f.first) == 0 {
		return false
	}
	end := f.first[0].Ending
	return noticed-end.At > 2*recent || end.At < noticed && len(f.first) == 1 && (end.OutOfMemory || end.crashed())
}
