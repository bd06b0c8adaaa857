package ledger

// This file describes a step for people: in the list of steps, and in the history.

import (
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/protocol"
)

const (
	listedCommandBytes  = 200
	historyCommandBytes = 4096
	nameBytes           = 128
)

// Label is what the ledger keeps of a step beside its resources.
type Label struct {
	Name, Job, HistoryFile string
	Command                []string
	PID, Tasks             int
	JobCPUs, JobGPUs       int
	Submitted, Started     int64 // in Unix nanoseconds
	TimeLimit              time.Duration
	HandedOver, Lease      bool
	Slurm                  *SlurmStep
}

// JobLabel has what is the same for all of a job's steps.
func JobLabel(job *engine.Allocation) Label {
	l := Label{Job: job.Name}
	for index := range job.Nodes {
		l.JobCPUs += job.Nodes[index].CPUs.Len()
		l.JobGPUs += job.Nodes[index].GPUs.Len()
	}
	return l
}

// Describe sets the step's name and command, cut to what the history keeps.
func (l *Label) Describe(name string, command []string) {
	l.Name, l.Command = cut(name, nameBytes), shorten(command, historyCommandBytes)
}

// ShortCommand cuts a command to what a list shows.
func ShortCommand(command []string) []string { return shorten(command, listedCommandBytes) }

// Short returns the farm as a list shows it.
func (f Farm) Short() Farm { return Farm{cut(f.Name, nameBytes), ShortCommand(f.Command), f.Items} }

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

// Record is the history's line for a step that ends now.
func (l *Label) Record(id int, holdings []engine.Holding, outcome protocol.Outcome) Record {
	r := Record{
		Job: l.Job, Step: id, Name: l.Name, Command: l.Command, Tasks: l.Tasks,
		Nodes: hostlist.Compress(NodeNames(holdings)), JobCPUs: l.JobCPUs, JobGPUs: l.JobGPUs,
		Started:     time.Unix(0, l.Started),
		WaitSeconds: max(0, time.Duration(l.Started-l.Submitted).Seconds()),
		RunSeconds:  max(0, time.Duration(time.Now().UnixNano()-l.Started).Seconds()),
		Status:      outcome.Status, Ending: outcome.Ending, Failure: outcome.Failure, Retry: outcome.Retry, HandedOver: l.HandedOver, TimeLimitSeconds: l.TimeLimit.Seconds(),
	}
	r.SetUsage(outcome.Usage)
	r.CPUs, r.GPUs, r.MemoryMB = Totals(holdings)
	if l.Slurm != nil {
		r.SlurmStep, r.Nodes, r.Tasks, r.CPUs = &l.Slurm.ID, l.Slurm.Nodes, l.Slurm.Tasks, l.Slurm.CPUs
	}
	return r
}
