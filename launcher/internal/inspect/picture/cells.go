// What stands on each CPU and GPU.

package picture

import (
	"fmt"
	"slices"
	"strconv"

	"glaunch/launcher/internal/sys/text"
)

// mostLetters is how many sets of ranks a reader can look up in a key.
const mostLetters = 8

type state int

const (
	oneRank state = iota
	manyRanks
	spare
	idle
	held
	overlapped
	outside
)

func (s state) symbol() string { return [...]string{"N", "", ":", ".", "#", "~", "-"}[s] }

func (s state) word() string {
	return [...]string{"", "", "no rank", "idle", "held", "in use", "outside"}[s]
}

func (s state) meaning() string {
	return [...]string{"rank", "several ranks", "this step's, no rank", "idle", "held by other steps",
		"used by overlapping steps", "outside the job"}[s]
}

func (s state) hasRanks() bool { return s <= manyRanks }

// cell is a hardware thread or a GPU.
type cell struct {
	id    int
	name  string // a GPU's
	label string
	state state
	hue   int
}

func (c claim) stateOf(id, ranks int) state {
	switch {
	case ranks == 1:
		return oneRank
	case ranks > 1:
		return manyRanks
	case !c.job.Has(id):
		return outside
	case c.held.Has(id):
		return held
	case c.step.Has(id):
		return spare
	case c.shared.Has(id):
		return overlapped
	}
	return idle
}

// cell takes the local ranks on the device. The first gives the hue, so a GPU has its rank's.
func (c claim) cell(id int, locals []int) cell {
	result := cell{id: id, state: c.stateOf(id, len(locals))}
	result.label = result.state.symbol()
	if len(locals) > 0 {
		result.hue = locals[0]
	}
	return result
}

func (s *nodeState) ranksOf(locals []int) []int {
	ranks := make([]int, len(locals))
	for index, local := range locals {
		ranks[index] = s.tasks[local].Rank
	}
	return ranks
}

// crowd is a set of ranks, with the CPUs that exactly those share.
type crowd struct{ ranks, cpus []int }

// cpuCells returns the cells by CPU id, and the key to those that ranks share.
func cpuCells(s *nodeState) (cells map[int]*cell, legend []string) {
	locals := map[int][]int{}
	for local, task := range s.tasks {
		for cpu := range task.CPUs.All() {
			locals[cpu] = append(locals[cpu], local)
		}
	}
	cells = map[int]*cell{}
	var crowds []crowd
	for _, core := range s.Machine.Cores {
		for cpu := range core.CPUs.All() {
			cells[cpu] = new(s.cpus.cell(cpu, locals[cpu]))
			if ranks := s.ranksOf(locals[cpu]); len(ranks) == 1 {
				cells[cpu].label = strconv.Itoa(ranks[0])
			} else if len(ranks) > 1 {
				sharing := findOrAdd(&crowds, crowd{ranks: ranks}, func(c crowd) bool { return slices.Equal(c.ranks, ranks) })
				sharing.cpus = append(sharing.cpus, cpu)
			}
		}
	}
	return cells, labelCrowds(crowds, cells)
}

// labelCrowds gives a few crowds a letter each, and many their lowest rank and a plus.
func labelCrowds(crowds []crowd, cells map[int]*cell) (legend []string) {
	for index, crowd := range crowds {
		label := strconv.Itoa(crowd.ranks[0]) + "+"
		if len(crowds) <= mostLetters {
			label = string(rune('A' + index))
		}
		for _, cpu := range crowd.cpus {
			cells[cpu].label = label
		}
		legend = append(legend, fmt.Sprintf("%s = %s, sharing %s", label, rankList(crowd.ranks), text.Count(len(crowd.cpus), "CPU")))
	}
	if len(crowds) > mostLetters {
		return []string{fmt.Sprintf("%s; likewise for the other %d with a +", legend[0], len(crowds)-1)}
	}
	return legend
}

func gpuCell(s *nodeState, id int) cell {
	var locals []int
	for local, task := range s.tasks {
		if task.GPUs.Has(id) {
			locals = append(locals, local)
		}
	}
	c := s.gpus.cell(id, locals)
	c.name, c.label = "GPU "+gpuLabel(s.Machine, id), c.state.word()
	if len(locals) > 0 {
		c.label = rankList(s.ranksOf(locals))
	}
	return c
}
