// Package timeline draws a job's history: its steps on its nodes, with their waits, their failures and the idle gaps.
package timeline

// This file lays a job out, in seconds across and CPUs down. A record counts a step's CPUs but does not name them,
// so each step takes the first room that is free in its nodes' rows.

import (
	"cmp"
	"path"
	"slices"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger/history"
)

const mostRows = 32

// step is a record in seconds since the job's first step was submitted.
type step struct {
	*history.Record
	submitted, start, end float64
	nodes                 []string
	places                []place
}

// place is a range of CPUs in one row.
type place struct{ row, first, count int }

// row is one node, or several neighbours in a large job.
type row struct {
	nodes   []string
	cpus    int
	holders []holder // by rising first CPU
}

type holder struct {
	first, count int
	until        float64
}

type interval struct{ start, end float64 }

type layout struct {
	origin time.Time
	length float64
	steps  []step // by their start
	rows   []row
	idle   []interval
}

func layOut(records []*history.Record, jobsNodes []string) *layout {
	l := &layout{}
	l.addSteps(records)
	rowOf := l.addRows(jobsNodes)
	busyUntil := 0.0
	for index := range l.steps {
		s := &l.steps[index]
		if s.start > busyUntil {
			l.idle = append(l.idle, interval{busyUntil, s.start})
		}
		busyUntil = max(busyUntil, s.end)
		l.place(s, rowOf)
	}
	l.length = max(busyUntil, 0.001)
	return l
}

func (l *layout) addSteps(records []*history.Record) {
	expanded := map[string][]string{}
	first := 0.0
	for _, record := range records {
		if _, known := expanded[record.Nodes]; !known {
			nodes, err := hostlist.Expand(record.Nodes)
			if err != nil || len(nodes) == 0 {
				nodes = []string{cmp.Or(record.Nodes, "?")}
			}
			expanded[record.Nodes] = nodes
		}
		start := record.Started.Sub(records[0].Started).Seconds()
		s := step{Record: record, submitted: start - max(record.WaitSeconds, 0), start: start, end: start + max(record.RunSeconds, 0), nodes: expanded[record.Nodes]}
		l.steps, first = append(l.steps, s), min(first, s.submitted)
	}
	l.origin = records[0].Started.Add(time.Duration(first * float64(time.Second)))
	for index := range l.steps {
		s := &l.steps[index]
		s.submitted, s.start, s.end = s.submitted-first, s.start-first, s.end-first
	}
	slices.SortStableFunc(l.steps, func(a, b step) int { return cmp.Compare(a.start, b.start) })
}

// addRows keeps the job's order of nodes, and sorts others so that n9 comes before n10.
func (l *layout) addRows(nodes []string) (rowOf map[string]int) {
	rowOf = map[string]int{}
	for _, node := range nodes {
		rowOf[node] = 0
	}
	var others []string
	jobCPUs := 0
	for _, s := range l.steps {
		jobCPUs = max(jobCPUs, s.JobCPUs)
		for _, node := range s.nodes {
			if _, known := rowOf[node]; !known {
				rowOf[node], others = 0, append(others, node)
			}
		}
	}
	slices.SortFunc(others, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	nodes = slices.Concat(nodes, others)
	for group := range slices.Chunk(nodes, (len(nodes)+mostRows-1)/mostRows) {
		for _, node := range group {
			rowOf[node] = len(l.rows)
		}
		l.rows = append(l.rows, row{nodes: group, cpus: max(1, jobCPUs*len(group)/len(nodes))})
	}
	return rowOf
}

func (l *layout) place(s *step, rowOf map[string]int) {
	var nodesIn [mostRows]int
	for _, node := range s.nodes {
		nodesIn[rowOf[node]]++
	}
	for index, nodes := range nodesIn {
		if nodes > 0 && s.holdsNothing() {
			s.places = append(s.places, place{row: index})
		} else if nodes > 0 {
			s.places = append(s.places, l.rows[index].take(index, max(1, s.CPUs*nodes/len(s.nodes)), s)...)
		}
	}
}

func (s *step) holdsNothing() bool { return s.Overlap || s.CPUs <= 0 }

// take fills the gaps between the steps that still run, and makes the row deeper if they do not suffice.
func (r *row) take(index, count int, s *step) (places []place) {
	r.holders = slices.DeleteFunc(r.holders, func(h holder) bool { return h.until <= s.start })
	for at, next := 0, 0; count > 0; at++ {
		room := count
		if at < len(r.holders) {
			room = min(count, r.holders[at].first-next)
		}
		if room > 0 {
			r.holders = slices.Insert(r.holders, at, holder{next, room, s.end})
			places, count = append(places, place{index, next, room}), count-room
		}
		next = r.holders[at].first + r.holders[at].count
		r.cpus = max(r.cpus, next)
	}
	return places
}

func (s *step) failed() bool { return s.Status != 0 || s.Lost || s.Running }

// title is the step's name, or else its program's.
func (s *step) title() string {
	if s.Name == "" && len(s.Command) > 0 {
		return path.Base(s.Command[0])
	}
	return s.Name
}

// waiting counts the steps that wait, on average, in each of some equal slices of the job's time.
func (l *layout) waiting(columns int) []float64 {
	counts, changes := make([]float64, columns+1), make([]float64, columns+2)
	for _, s := range l.steps {
		from, to := s.submitted/l.length*float64(columns), s.start/l.length*float64(columns)
		changes[int(from)]++
		changes[int(to)]--
		counts[int(from)] -= from - float64(int(from))
		counts[int(to)] += to - float64(int(to))
	}
	level := 0.0
	for column := range counts {
		level += changes[column]
		counts[column] += level
	}
	return counts[:columns]
}
