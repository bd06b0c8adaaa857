package standin

// This file makes one list of a job's steps. Each is listed under the ledger's id, also one that the real srun ran.

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
)

// step is a step that has started. While it runs, its record has only what is known so far.
type step struct {
	history.Record
	PID   int    // of its launcher
	Ranks []rank // only if asked for
	// SeesSlurmID marks a step of the real srun whose tasks have Slurm's id for it in SLURM_STEP_ID.
	SeesSlurmID bool
}

func newStep(record *history.Record) *step {
	s := &step{Record: *record}
	if s.Name == "" && len(s.Command) > 0 {
		s.Name = filepath.Base(s.Command[0])
	}
	return s
}

// rank is a running task's use.
type rank struct {
	Number, PID      int
	Node             string
	CPUTime          time.Duration
	MemoryKB, PeakKB int64
}

func (s *step) end(now time.Time) time.Time {
	if s.Running {
		return now
	}
	return s.End()
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// stepList is a job's steps.
type stepList struct {
	running []*step      // by id
	ended   *history.Log // only for sacct
	bySlurm map[int]int  // the ledger's id for each of Slurm's steps that was handed over
}

func newStepList(running []*step) *stepList {
	list := &stepList{running: running, bySlurm: map[int]int{}}
	slices.SortFunc(running, func(a, b *step) int { return a.Step - b.Step })
	for _, s := range running {
		list.note(&s.Record)
	}
	return list
}

// note tells whether a step is listed. One for which Slurm never made a step is not.
func (l *stepList) note(record *history.Record) (isListed bool) {
	if record.SlurmStep != nil {
		l.bySlurm[*record.SlurmStep] = record.Step
	}
	return !record.HandedOver || record.SlurmStep != nil
}

// all gives the steps by id. The history was read after the ledger, so its end of a step counts.
func (l *stepList) all() iter.Seq[*step] {
	return func(yield func(*step) bool) {
		running := l.running
		for record := range l.ended.ByStep() {
			s := newStep(record)
			for ; len(running) > 0 && running[0].Step <= s.Step; running = running[1:] {
				if running[0].Step < s.Step && !yield(running[0]) {
					return
				}
			}
			if !yield(s) {
				return
			}
		}
		slices.Values(running)(yield)
	}
}

// listAs returns the id under which one of Slurm's own steps is listed, or "" if glaunch started it for itself.
func (l *stepList) listAs(id, name string) string {
	number, isNumbered := stepNumber(id)
	listed, isHandedOver := l.bySlurm[number]
	switch {
	case !isNumbered:
		return id
	case isHandedOver:
		return renumbered(id, listed)
	case name == slurm.AgentStepName, name == slurm.VisitStepName:
		return ""
	}
	return id
}

// renumbered keeps the component of a heterogeneous step, as in 3+1.
func renumbered(id string, number int) string {
	return strconv.Itoa(number) + strings.TrimLeft(id, "0123456789")
}

// stepNumber reads 3 and 3+1, but not batch or extern.
func stepNumber(id string) (number int, isNumbered bool) {
	id, _, _ = strings.Cut(id, "+")
	number, err := strconv.Atoi(id)
	return number, err == nil
}

// compareSteps puts batch and extern first, as sacct and sstat do.
func compareSteps(a, b string) int {
	place := func(id string) int {
		if number, isNumbered := stepNumber(id); isNumbered {
			return number
		}
		return -1
	}
	return cmp.Compare(place(a), place(b))
}

// namesStep tells whether the user's 3 or batch means a listed step, such as 3+1.
func namesStep(wanted, id string) bool { return wanted == id || strings.HasPrefix(id, wanted+"+") }

// splitID cuts 4711_3.2 into its job and step.
func splitID(id string) (job, step string) {
	job, step, _ = strings.Cut(id, ".")
	return job, step
}

func jobOf(id string) string {
	job, _ := splitID(id)
	return job
}

func stepOf(id string) string {
	_, step := splitID(id)
	return step
}

func expand(nodes string) []string {
	names, _ := hostlist.Expand(nodes) // what is no list, such as "None assigned", matches no node
	return names
}

// nodeSet answers whether a list of nodes has any of its own.
type nodeSet map[string]bool

func newNodeSet(nodes string) nodeSet {
	set := nodeSet{}
	for _, name := range expand(nodes) {
		set[name] = true
	}
	return set
}

func (s nodeSet) meets(nodes string) bool {
	return slices.ContainsFunc(expand(nodes), func(name string) bool { return s[name] })
}

// hasFirst decides under which component of a heterogeneous job a step is listed.
func (s nodeSet) hasFirst(nodes string) bool {
	names := expand(nodes)
	return len(names) > 0 && s[names[0]]
}
