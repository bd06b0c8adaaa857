package queue

// This file describes a step for people: in the list of steps, and in the history.

import (
	"cmp"
	"strings"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/codec"
)

const (
	listedCommandBytes  = 200
	historyCommandBytes = 4096
	nameBytes           = 128
)

type label struct {
	Name, Job, HistoryFile string
	Command                []string
	PID, Tasks             int
	JobCPUs, JobGPUs       int
	Submitted, Started     int64 // in Unix nanoseconds
	TimeLimit              time.Duration
	HandedOver, Lease      bool
	Slurm                  *ledger.SlurmStep
}

func newLabel(s *Submission) *label {
	step := &s.Step
	l := &label{
		Name: cut(step.Name, nameBytes), Job: step.Allocation.Name, PID: cmp.Or(s.Owner.Ticket.PID, s.Owner.PID),
		Command: shorten(step.Command, historyCommandBytes), Submitted: s.Submitted.UnixNano(),
		HistoryFile: step.HistoryFile, TimeLimit: step.TimeLimit, HandedOver: step.HandedOver, Lease: step.Lease,
	}
	for index := range step.Allocation.Nodes {
		l.JobCPUs += step.Allocation.Nodes[index].CPUs.Len()
		l.JobGPUs += step.Allocation.Nodes[index].GPUs.Len()
	}
	return l
}

func (e *Entry) setLabel(l *label) { e.Label = codec.Encode(make([]byte, 0, 128), l) }

// label gives what it can read, since no placement rests on a label.
func (e *Entry) label() *label {
	l := &label{}
	_ = codec.Decode(e.Label, l)
	return l
}

func shorten(command []string, limit int) []string {
	for index, word := range command {
		if len(word) > limit {
			return append(command[:index:index], cut(word, max(limit, 0)))
		}
		limit -= len(word) + 1
	}
	return command
}

func cut(text string, limit int) string {
	if len(text) <= limit && limit > 0 {
		return text
	}
	return strings.ToValidUTF8(text[:min(limit, len(text))], "") + "..."
}

// Records returns an ended step's line in the history, which a lease lacks, and the user's file that gets it too.
func (e *Entry) Records(outcome ledger.Outcome) (records []ledger.Record, historyFile string) {
	l := e.label()
	if l.Lease {
		return nil, ""
	}
	r := ledger.Record{
		Job: l.Job, Step: e.ID, Name: l.Name, Command: l.Command, Tasks: l.Tasks, Overlap: e.Overlap,
		Nodes: hostlist.Compress(nodeNames(e.Holdings)), JobCPUs: l.JobCPUs, JobGPUs: l.JobGPUs,
		Started:     time.Unix(0, l.Started),
		WaitSeconds: max(0, time.Duration(l.Started-l.Submitted).Seconds()),
		RunSeconds:  max(0, time.Duration(time.Now().UnixNano()-l.Started).Seconds()),
		Status:      outcome.Status, Ending: outcome.Ending, HandedOver: l.HandedOver, TimeLimitSeconds: l.TimeLimit.Seconds(),
	}
	r.SetUsage(outcome.Usage)
	r.CPUs, r.GPUs, r.MemoryMB = ledger.Totals(e.Holdings)
	if l.Slurm != nil {
		r.SlurmStep, r.Nodes, r.Tasks, r.CPUs = &l.Slurm.ID, l.Slurm.Nodes, l.Slurm.Tasks, l.Slurm.CPUs
	}
	return []ledger.Record{r}, l.HistoryFile
}
