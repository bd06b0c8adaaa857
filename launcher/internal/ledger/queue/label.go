package queue

import (
	"cmp"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
)

// This file keeps a step's label in its entry.

func newLabel(s *Submission) *ledger.Label {
	step := &s.Step
	l := ledger.JobLabel(&step.Allocation)
	l.Describe(step.Name, step.Command)
	l.PID, l.Submitted = cmp.Or(s.Owner.Ticket.PID, s.Owner.PID), s.Submitted.UnixNano()
	l.HistoryFile, l.TimeLimit, l.HandedOver, l.Lease = step.HistoryFile, step.TimeLimit, step.HandedOver, step.Lease
	return &l
}

func (e *Entry) setLabel(l *ledger.Label) { e.Label = codec.Encode(make([]byte, 0, 128), l) }

// label gives what it can read, since no placement rests on a label.
func (e *Entry) label() *ledger.Label {
	l := &ledger.Label{}
	_ = codec.Decode(e.Label, l)
	return l
}

// Records returns an ended step's line in the history, which a lease lacks, and the user's file that gets it too.
func (e *Entry) Records(outcome protocol.Outcome) (records []ledger.Record, historyFile string) {
	l := e.label()
	if l.Lease {
		return nil, ""
	}
	r := l.Record(e.ID, e.Holdings, outcome)
	r.Overlap = e.Overlap
	return []ledger.Record{r}, l.HistoryFile
}
