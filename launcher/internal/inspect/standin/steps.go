package standin

// This file makes one list of a job's steps, with one set of ids.

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
)

// step is a step of the ledger. While it runs, its record has only what is known so far.
type step struct {
	history.Record
	Running bool
	Waiting bool   // has its id, but no task, and so is not listed
	Ranks   []rank // only if asked for
	listed  int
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
	return s.Started.Add(seconds(s.RunSeconds))
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// stepList has the steps that have started, in the order of their listed ids.
type stepList struct {
	steps   []*step
	bySlurm map[int]*step // those that were handed over, by Slurm's id
}

// newStepList lists each step under the id that its tasks have in SLURM_STEP_ID. Slurm and glaunch count apart, so
// that of a step that was handed over may be one of glaunch's too. Such a step is listed under the ledger's id for it.
func newStepList(all []step) *stepList {
	list, taken := &stepList{bySlurm: map[int]*step{}}, map[int]bool{}
	var handed []*step
	for index := range all {
		s := &all[index]
		if s.Name == "" && len(s.Command) > 0 {
			s.Name = filepath.Base(s.Command[0])
		}
		switch {
		case !s.HandedOver:
			s.listed, taken[s.Step] = s.Step, true
			if !s.Waiting {
				list.steps = append(list.steps, s)
			}
		case s.SlurmStep != nil:
			handed, list.bySlurm[*s.SlurmStep] = append(handed, s), s
		}
	}
	slices.SortFunc(handed, func(a, b *step) int { return a.Step - b.Step })
	for index, s := range handed {
		s.listed = *s.SlurmStep
		for spare := index; taken[s.listed]; spare-- { // the steps before it took at most index of these
			s.listed = handed[spare].Step
		}
		taken[s.listed] = true
	}
	list.steps = append(list.steps, handed...)
	slices.SortFunc(list.steps, func(a, b *step) int { return a.listed - b.listed })
	return list
}

// listAs returns the id under which one of Slurm's own steps is listed, or "" if glaunch started it for itself.
func (l *stepList) listAs(id, name string) string {
	number, isNumbered := stepNumber(id)
	switch handed := l.bySlurm[number]; {
	case !isNumbered:
		return id
	case handed != nil:
		return renumbered(id, handed.listed)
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
