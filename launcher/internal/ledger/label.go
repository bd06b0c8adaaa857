package ledger

// This file describes a step for people: in the list of steps, and in the history.

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/statedir"
)

const (
	listedCommandBytes  = 200
	historyCommandBytes = 4096
	nameBytes           = 128
	// Outside a job the history never ends, so it is cut to between one and two of these.
	machineHistoryBytes = 2 << 20
	stepsPerSizeCheck   = 64
)

type label struct {
	Name, Job, HistoryFile string
	Command                []string
	PID, Tasks             int
	JobCPUs, JobGPUs       int
	Submitted, Started     int64 // in Unix nanoseconds
	TimeLimit              time.Duration
	HandedOver, Lease      bool
	Slurm                  *SlurmStep
}

func newLabel(step *BookingRequest, by *owner) (label, error) {
	l := label{
		Name: cut(step.Name, nameBytes), Job: step.Allocation.Name, PID: cmp.Or(by.Ticket.PID, by.PID),
		Command: shorten(step.Command, historyCommandBytes), Submitted: time.Now().UnixNano(),
		TimeLimit: step.TimeLimit, HandedOver: step.HandedOver, Lease: step.Lease,
	}
	for index := range step.Allocation.Nodes {
		l.JobCPUs += step.Allocation.Nodes[index].CPUs.Len()
		l.JobGPUs += step.Allocation.Nodes[index].GPUs.Len()
	}
	if step.HistoryFile == "" {
		return l, nil
	}
	// Another process, in another folder, writes the record if this one dies.
	var err error
	if l.HistoryFile, err = filepath.Abs(step.HistoryFile); err != nil {
		return l, err
	}
	return l, history.Prepare(l.HistoryFile)
}

func (l *label) encode() []byte { return codec.Encode(make([]byte, 0, 128), l) }

// decodeLabel gives what it can read, since no placement rests on a label.
func decodeLabel(data []byte) (l label) {
	_ = codec.Decode(data, &l)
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

func newRecord(h *entry, l *label, outcome Outcome) Record {
	r := Record{
		Job: l.Job, Step: h.ID, Name: l.Name, Command: l.Command, Tasks: l.Tasks, Overlap: h.Overlap,
		Nodes: hostlist.Compress(nodeNames(h.Holdings)), JobCPUs: l.JobCPUs, JobGPUs: l.JobGPUs,
		Started:     time.Unix(0, l.Started),
		WaitSeconds: max(0, time.Duration(l.Started-l.Submitted).Seconds()),
		RunSeconds:  max(0, time.Duration(time.Now().UnixNano()-l.Started).Seconds()),
		Status:      outcome.Status, Ending: outcome.Ending, HandedOver: l.HandedOver, TimeLimitSeconds: l.TimeLimit.Seconds(),
	}
	r.SetUsage(outcome.Usage)
	r.CPUs, r.GPUs, r.MemoryMB = Totals(h.Holdings)
	if l.Slurm != nil {
		r.SlurmStep, r.Nodes, r.Tasks, r.CPUs = &l.Slurm.ID, l.Slurm.Nodes, l.Slurm.Tasks, l.Slurm.CPUs
	}
	return r
}

// record adds an ended step to the history. It is lost if its launcher died.
func (f *File) record(h *entry, outcome Outcome, lost bool) error {
	l := decodeLabel(h.Label)
	if l.Lease {
		return nil
	}
	r := newRecord(h, &l, outcome)
	r.Lost = lost
	return f.Remember([]Record{r}, l.HistoryFile)
}

// Remember implements Lessor. Where the state folder is gone for good, the job's history is too, and History says so.
func (f *File) Remember(records []Record, historyFile string) (err error) {
	if len(records) == 0 {
		return nil
	}
	all := make([]*Record, len(records))
	for index := range records {
		all[index] = &records[index]
	}
	if historyFile != "" {
		err = history.Append(historyFile, all...)
	}
	if f.dir.Restore() != nil {
		return err
	}
	path := f.dir.Path(statedir.History)
	err = errors.Join(history.Append(path, all...), err)
	if f.dir.Scope() == statedir.Machine && slices.ContainsFunc(all, func(r *Record) bool { return r.Step%stepsPerSizeCheck == stepsPerSizeCheck-1 }) {
		err = errors.Join(err, history.Rotate(path, machineHistoryBytes))
	}
	return err
}
