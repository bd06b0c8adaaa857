// Package diagnosis puts together what the nodes see of a step, and words it: its ranks, their stacks, and its report.
package diagnosis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	// StackLimit is how long the nodes may take over their stacks, unless the user says.
	StackLimit = 30 * time.Second
	// Window is the time over which a single listing measures CPU use.
	Window = 500 * time.Millisecond

	// answerLimit is what a node gets on top of the time for its stacks. The node that hangs may be the very fault.
	answerLimit = 10 * time.Second
)

// Prober asks one node.
type Prober func(node string, request probe.Request) (probe.Reply, error)

// Step is a running step.
type Step struct {
	ID    int
	Key   process.StepKey
	Tasks int
	Nodes []string
	// Rehearsed means that this machine plays all of its nodes, so one query covers them.
	Rehearsed bool
	Item      bool // one of a farm's, so the others are like it
}

// Survey is the nodes' merged answers to one query about some steps.
type Survey struct {
	Steps []Step
	Ranks []Rank   // by step, then by rank
	Notes []string // for the user, each with its nodes
	// Unanswered counts the nodes whose ranks are missing from the list although they may run.
	Unanswered int
}

// Rank is a rank with its recent use of CPUs.
type Rank struct {
	probe.Rank
	CPUPercent float64 // 100 for each busy CPU
}

// Look sends the request to all of the steps' nodes side by side. It fills in the request's Node and Steps.
func Look(ask Prober, steps []Step, request probe.Request) *Survey {
	stepsOn := map[string][]int{}
	for index, step := range steps {
		if step.Rehearsed {
			step.Nodes = []string{""}
		}
		for _, node := range step.Nodes {
			if !slices.Contains(stepsOn[node], index) { // a heterogeneous step can name a node twice
				stepsOn[node] = append(stepsOn[node], index)
			}
		}
	}
	nodes := slices.Sorted(maps.Keys(stepsOn))
	replies, failures := make([]probe.Reply, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for at, node := range nodes {
		own := request
		own.Node, own.Steps = node, nil
		for _, index := range stepsOn[node] {
			own.Steps = append(own.Steps, steps[index].Key)
		}
		asking.Go(func() { replies[at], failures[at] = askInTime(ask, own) })
	}
	asking.Wait()

	survey, notes := &Survey{Steps: steps}, map[string][]string{}
	for at, node := range nodes {
		if failures[at] != nil {
			survey.Unanswered++
			replies[at].Notes = []string{"no answer, so the ranks there are missing: " + failures[at].Error()}
		}
		for _, note := range replies[at].Notes {
			notes[note] = append(notes[note], node)
		}
		for _, rank := range replies[at].Ranks {
			rank.Step = stepsOn[node][rank.Step]
			survey.Ranks = append(survey.Ranks, Rank{Rank: rank})
		}
	}
	for _, note := range slices.Sorted(maps.Keys(notes)) {
		survey.Notes = append(survey.Notes, text.Printable(strings.TrimPrefix(hostlist.Compress(notes[note])+": "+note, ": ")))
	}
	slices.SortStableFunc(survey.Ranks, compareRanks)
	survey.Ranks = slices.CompactFunc(survey.Ranks, func(a, b Rank) bool { return compareRanks(a, b) == 0 })
	return survey
}

func compareRanks(a, b Rank) int { return cmp.Or(a.Step-b.Step, a.Number-b.Number, a.Task-b.Task) }

func askInTime(ask Prober, request probe.Request) (probe.Reply, error) {
	type answer struct {
		reply probe.Reply
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		reply, err := ask(request.Node, request)
		answered <- answer{reply, err}
	}()
	select {
	case got := <-answered:
		return got.reply, got.err
	case <-time.After(request.StackLimit + answerLimit):
		return probe.Reply{}, errors.New("it took longer than " + (request.StackLimit + answerLimit).String())
	}
}

// Measure looks twice, to learn the ranks' use of CPUs in between. The second look sends the request.
func Measure(ask Prober, steps []Step, request probe.Request) *Survey {
	earlier := Look(ask, steps, probe.Request{Workers: request.Workers})
	if len(earlier.Ranks) > 0 {
		time.Sleep(Window)
	}
	return Look(ask, steps, request).Since(earlier)
}

// Since works out the ranks' use of CPUs since an earlier survey. Ranks that are new count from their start.
// GPUs that were not measured this time keep their figures.
func (s *Survey) Since(earlier *Survey) *Survey {
	type identity struct {
		node string
		pid  int
	}
	before := make(map[identity]*Rank, len(earlier.Ranks))
	for index := range earlier.Ranks {
		rank := &earlier.Ranks[index]
		before[identity{rank.Node, rank.PID}] = rank
	}
	for index := range s.Ranks {
		rank := &s.Ranks[index]
		used, span := rank.CPUTime, rank.Seen-rank.Born
		if old := before[identity{rank.Node, rank.PID}]; old != nil && old.Born == rank.Born {
			used, span = rank.CPUTime-old.CPUTime, rank.Seen-old.Seen
			if !slices.ContainsFunc(rank.GPUs, func(gpu probe.GPU) bool { return gpu.Measured }) {
				rank.GPUs = old.GPUs
			}
		}
		// The kernel counts in hundredths of a second, which must not add up to more than the CPUs can give.
		rank.CPUPercent = min(100*max(used, 0).Seconds()/max(span.Seconds(), 0.01), 100*float64(max(rank.CPUs.Len(), 1)))
	}
	return s
}

// ranksOf returns the living ranks of one of the survey's steps.
func (s *Survey) ranksOf(step int) []Rank {
	search := func(step int) int {
		at, _ := slices.BinarySearchFunc(s.Ranks, step, func(rank Rank, step int) int { return rank.Step - step })
		return at
	}
	return s.Ranks[search(step):search(step+1)]
}

const noProcess = "ended, or not started yet"

// gone returns a step's tasks that have no process. If a node did not answer, that is unknown, and it returns none.
func (s *Survey) gone(step int) (numbers []int) {
	if s.Unanswered > 0 {
		return nil
	}
	living := map[int]bool{}
	for _, rank := range s.ranksOf(step) {
		living[rank.Task] = true
	}
	for number := range s.Steps[step].Tasks {
		if !living[number] {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// hasWorkers tells whether the ranks' numbers are those of workers, and so differ from the tasks'.
func (s *Survey) hasWorkers() bool {
	return slices.ContainsFunc(s.Ranks, func(rank Rank) bool { return rank.Number != rank.Task })
}

// goneList names the tasks that have no process.
func (s *Survey) goneList(step int) string {
	if s.hasWorkers() {
		return strings.Replace(rankList(s.gone(step)), "rank", "task", 1)
	}
	return rankList(s.gone(step))
}

// rankList reads as "rank 3" or "11 ranks (0-6,8-11)".
func rankList(numbers []int) string {
	if len(numbers) == 1 {
		return "rank " + text.Runs(numbers)
	}
	return fmt.Sprintf("%d ranks (%s)", len(numbers), shorten(text.Runs(numbers), 60))
}

// nodeList puts n9 before n10.
func nodeList(nodes []string) string {
	sorted := slices.SortedFunc(slices.Values(nodes), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return text.Printable(hostlist.Compress(slices.Compact(sorted)))
}

// shorten cuts a list after a comma.
func shorten(list string, width int) string {
	for end := width - len("..."); len(list) > width && end > 0; end-- {
		if list[end-1] == ',' {
			return list[:end] + "..."
		}
	}
	return list
}

func each[T, U any](values []T, of func(T) U) []U {
	results := make([]U, len(values))
	for index, value := range values {
		results[index] = of(value)
	}
	return results
}
