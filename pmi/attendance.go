package pmi

import "fmt"

// attendance decides whether a task's exit would leave other ranks waiting for ever.
// A script may run several MPI programs in turn, so it counts rounds: every rank must take
// part in as many as any other did. A step that is not MPI stays at round 0, and never fails here.
type attendance struct {
	first    *Message         // the step's first Joined
	round    int              // the highest that any rank has started
	leaving  map[int]*Message // by rank: Left, until the exit code follows
	finished int              // ranks that have exited after an MPI program, and left nobody waiting
	earliest *departure       // of the ranks that have exited, the one with the fewest rounds
}

type departure struct{ rank, round, exitCode int }

func (a *attendance) joined(layout Layout, m *Message) *failure {
	if m.Round == 1 && a.first == nil {
		a.first = m
	}
	if m.Round == 1 && m.Protocol != a.first.Protocol {
		return &failure{1, mixedLibraries(a.first, m)}
	}
	a.round = max(a.round, m.Round)
	return a.absence(layout)
}

func mixedLibraries(one, other *Message) string {
	return fmt.Sprintf("rank %d speaks %s and rank %d speaks %s; build all programs of a step with the same MPI",
		one.Rank, one.Protocol, other.Rank, other.Protocol)
}

func (a *attendance) left(m *Message) {
	if a.leaving == nil {
		a.leaving = map[int]*Message{}
	}
	a.leaving[m.Rank] = m
}

// exited lets a rank return 0 without finalizing, as srun does, unless its job has relatives: those wait for it to disconnect.
func (a *attendance) exited(layout Layout, rank, exitCode int, hasRelatives bool) *failure {
	gone := departure{rank: rank, exitCode: exitCode}
	if m := a.leaving[rank]; m != nil {
		delete(a.leaving, rank)
		if !m.OK && (hasRelatives || exitCode != 0 && len(layout.NodeOfRank) > 1) {
			return gone.failure(layout, "without calling MPI_Finalize")
		}
		gone.round = m.Round
		a.finished++
	}
	if a.earliest == nil || gone.explainsMoreThan(*a.earliest) {
		a.earliest = &gone
	}
	return a.absence(layout)
}

func (d departure) explainsMoreThan(other departure) bool {
	return d.round < other.round || d.round == other.round && other.exitCode == 0 && d.exitCode != 0
}

func (a *attendance) absence(layout Layout) *failure {
	switch {
	case a.earliest == nil || a.earliest.round >= a.round:
		return nil
	case a.earliest.round == 0:
		return a.earliest.failure(layout, "before calling MPI_Init, where the other ranks wait for it")
	default:
		return a.earliest.failure(layout, "while other ranks went on to another MPI program")
	}
}

func (d departure) failure(layout Layout, when string) *failure {
	reason := fmt.Sprintf("rank %d on %s ended with status %d %s", d.rank, layout.Nodes[layout.NodeOfRank[d.rank]], d.exitCode, when)
	return &failure{max(d.exitCode, 1), reason}
}
