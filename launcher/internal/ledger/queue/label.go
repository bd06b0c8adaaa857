package queue

import (
	"cmp"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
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

// Current returns the records so far of the steps that have started. A lease is among them, but is never written.
func (q *Queue) Current() (steps []history.Current) {
	for h := range q.holders() {
		if l := h.label(); l.Started != 0 {
			record := h.startRecord(l)
			record.Unkept = l.Lease || l.HistoryFile == history.Off
			steps = append(steps, history.Current{Record: record, Key: h.Key, Active: h.Owner.Expires == 0 && !h.IsDead(q.launchers)})
		}
	}
	return steps
}

// StartRecords is Records for a step that runs.
func (q *Queue) StartRecords(token, id int) (records []ledger.Record, historyFile string) {
	h := q.findOwn(token, id)
	if h == nil || h.label().Lease {
		return nil, ""
	}
	return []ledger.Record{h.startRecord(h.label())}, h.label().HistoryFile
}

func (e *Entry) startRecord(l *ledger.Label) ledger.Record {
	r := l.Record(e.ID, e.Holdings, protocol.Outcome{})
	r.Overlap, r.Running, r.RunSeconds = e.Overlap, true, 0
	return r
}
