package ledger

// This file describes a step for people: in the list of steps, and in the history.

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/history"
	"glaunch/launcher/internal/ledger/internal/codec"
	"glaunch/launcher/internal/statedir"
)

const (
	// The ledger keeps less of a command than the history, since every change rewrites it.
	labelCommandBytes   = 200
	historyCommandBytes = 4096
	nameBytes           = 128
	// Outside a job the history never ends, so it is cut to between one and two of these.
	machineHistoryBytes = 2 << 20
	stepsPerSizeCheck   = 64
)

type label struct {
	name, job, historyFile string
	command                []string
	pid, tasks             int
	jobCPUs, jobGPUs       int
	submitted, started     int64 // Unix nanoseconds
}

func describeLabel(c *codec.Coder, l *label) {
	codec.String(c, &l.name)
	codec.String(c, &l.job)
	codec.String(c, &l.historyFile)
	codec.Slice(c, &l.command, codec.String)
	codec.Ints(c, &l.pid, &l.tasks, &l.jobCPUs, &l.jobGPUs)
	codec.Ints(c, &l.submitted, &l.started)
}

func newLabel(step *BookingRequest) (label, error) {
	l := label{
		name: cut(step.Name, nameBytes), job: step.Allocation.Name, pid: os.Getpid(),
		command: shorten(step.Command, historyCommandBytes), submitted: time.Now().UnixNano(),
	}
	for index := range step.Allocation.Nodes {
		l.jobCPUs += step.Allocation.Nodes[index].CPUs.Len()
		l.jobGPUs += step.Allocation.Nodes[index].GPUs.Len()
	}
	if step.HistoryFile == "" {
		return l, nil
	}
	// Another process, in another folder, writes the record if this one dies.
	var err error
	if l.historyFile, err = filepath.Abs(step.HistoryFile); err != nil {
		return l, err
	}
	return l, history.Prepare(l.historyFile)
}

func (l label) encode() string {
	l.command = shorten(l.command, labelCommandBytes)
	return codec.Encode(&l, describeLabel)
}

// decodeLabel gives what it can read, since no decision rests on a label.
func decodeLabel(text string) (l label) {
	_ = codec.Decode(text, &l, describeLabel)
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

// note is a waiter's label. Notes follow each other in a file of their own, to keep the queue small.
type note struct {
	id    int
	label string
}

func describeNote(c *codec.Coder, n *note) {
	codec.Int(c, &n.id)
	codec.String(c, &n.label)
}

// writeNote returns where the next note goes.
func (f *File) writeNote(offset int, n note) (int, error) {
	text := codec.Append([]byte{}, &n, describeNote)
	fd, err := unix.Open(f.notesPath(), unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return 0, f.fault(err)
	}
	written, err := unix.Pwrite(fd, text, int64(offset))
	if err == nil && written < len(text) {
		err = unix.ENOSPC
	}
	return offset + written, f.fault(errors.Join(err, unix.Close(fd)))
}

// readNotes returns the labels that it can read, by step.
func (f *File) readNotes(end int) map[int]string {
	text, _ := os.ReadFile(f.notesPath()) // missing until a step has waited
	labels := map[int]string{}
	for n := range codec.Each(string(text[:min(uint(end), uint(len(text)))]), describeNote) {
		labels[n.id] = n.label
	}
	return labels
}

func newRecord(h *holder, l *label, outcome Outcome) *Record {
	r := &Record{
		Job: l.job, Step: h.id, Name: l.name, Command: l.command, Tasks: l.tasks, Overlap: h.overlap,
		Nodes: hostlist.Compress(nodeNames(h.holdings)), JobCPUs: l.jobCPUs, JobGPUs: l.jobGPUs,
		Started:     time.Unix(0, l.started),
		WaitSeconds: max(0, time.Duration(l.started-l.submitted).Seconds()),
		RunSeconds:  max(0, time.Duration(time.Now().UnixNano()-l.started).Seconds()),
		CPUSeconds:  outcome.CPUTime.Seconds(), PeakMemoryKB: outcome.PeakMemoryKB, Status: outcome.Status,
	}
	r.CPUs, r.GPUs, r.MemoryMB = Totals(h.holdings)
	return r
}

// remember adds a record to the job's history, and to the user's file if the step named one.
func (f *File) remember(record *Record, historyFile string) error {
	err := history.Append(f.historyPath(), record)
	if historyFile != "" {
		err = errors.Join(err, history.Append(historyFile, record))
	}
	if record.Step%stepsPerSizeCheck == stepsPerSizeCheck-1 && filepath.Base(f.dir) == statedir.Machine {
		err = errors.Join(err, history.Rotate(f.historyPath(), machineHistoryBytes))
	}
	return err
}

// Totals adds up holdings.
func Totals(holdings []engine.Holding) (cpus, gpus int, memoryMB int64) {
	for _, holding := range holdings {
		cpus, gpus, memoryMB = cpus+holding.CPUs.Len(), gpus+holding.GPUs.Len(), memoryMB+holding.MemoryMB
	}
	return cpus, gpus, memoryMB
}

func nodeNames(holdings []engine.Holding) []string {
	names := make([]string, len(holdings))
	for index := range holdings {
		names[index] = holdings[index].Node
	}
	return names
}
