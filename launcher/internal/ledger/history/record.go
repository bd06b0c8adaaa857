// Package history keeps one line of JSON for each ended step, and sums the lines up.
package history

import (
	"strconv"
	"time"
	"unicode/utf8"

	"glaunch/launcher/internal/protocol"
)

// Version is the format of the lines. Fields may be added within a version.
const Version = 1

// Record is an ended step.
type Record struct {
	Version      int       `json:"v"`
	Job          string    `json:"job"`
	Step         int       `json:"step"`
	Name         string    `json:"name"`
	Command      []string  `json:"command"`
	Nodes        string    `json:"nodes"`
	Tasks        int       `json:"tasks"`
	CPUs         int       `json:"cpus"`
	GPUs         int       `json:"gpus"`
	MemoryMB     int64     `json:"memory_mb"`
	Overlap      bool      `json:"overlap"`
	Started      time.Time `json:"started"`
	WaitSeconds  float64   `json:"wait_seconds"`
	RunSeconds   float64   `json:"run_seconds"`
	CPUSeconds   float64   `json:"cpu_seconds"`
	PeakMemoryKB int64     `json:"peak_memory_kb"`
	Status       int       `json:"status"`
	// Lost marks a step whose launcher died, so that its use of CPU and memory is unknown.
	Lost    bool `json:"lost"`
	JobCPUs int  `json:"job_cpus"`
	JobGPUs int  `json:"job_gpus"`

	// HandedOver marks a step that the real srun ran, whose use only Slurm knows.
	HandedOver       bool              `json:"handed_over,omitempty"`
	SlurmStep        *int              `json:"slurm_step,omitempty"` // the id that Slurm gave it then
	Ending           protocol.Ending   `json:"ending,omitempty"`
	TimeLimitSeconds float64           `json:"time_limit_seconds,omitempty"`
	Failure          *protocol.Failure `json:"failure,omitempty"`
	// These are missing where no rank was measured, and from older records. The largest rank's peak is PeakMemoryKB.
	SummedPeakKB int64  `json:"summed_peak_memory_kb,omitempty"`
	LargestRank  *int   `json:"largest_rank,omitempty"`
	LargestNode  string `json:"largest_rank_node,omitempty"`
}

// opening starts every line, and occurs nowhere else since strings escape their quotes.
const opening = `{"v":`

// line is written by hand because every step pays for it, and encoding/json's first call costs more than the whole ledger.
func (r *Record) line() []byte {
	text := strconv.AppendInt(append(make([]byte, 0, 512), opening...), Version, 10)
	text = appendString(key(text, "job"), r.Job)
	text = appendInt(text, "step", r.Step)
	text = appendString(key(text, "name"), r.Name)
	text = appendStrings(key(text, "command"), r.Command)
	text = appendString(key(text, "nodes"), r.Nodes)
	text = appendInt(text, "tasks", r.Tasks)
	text = appendInt(text, "cpus", r.CPUs)
	text = appendInt(text, "gpus", r.GPUs)
	text = appendInt(text, "memory_mb", r.MemoryMB)
	text = strconv.AppendBool(key(text, "overlap"), r.Overlap)
	text = append(r.Started.UTC().AppendFormat(append(key(text, "started"), '"'), time.RFC3339Nano), '"')
	text = appendSeconds(text, "wait_seconds", r.WaitSeconds)
	text = appendSeconds(text, "run_seconds", r.RunSeconds)
	text = appendSeconds(text, "cpu_seconds", r.CPUSeconds)
	text = appendInt(text, "peak_memory_kb", r.PeakMemoryKB)
	text = appendInt(text, "status", r.Status)
	text = strconv.AppendBool(key(text, "lost"), r.Lost)
	text = appendInt(text, "job_cpus", r.JobCPUs)
	text = appendInt(text, "job_gpus", r.JobGPUs)
	if r.HandedOver {
		text = append(key(text, "handed_over"), "true"...)
	}
	if r.SlurmStep != nil {
		text = appendInt(text, "slurm_step", *r.SlurmStep)
	}
	if r.Ending != "" {
		text = appendString(key(text, "ending"), string(r.Ending))
	}
	if r.Failure != nil {
		text = appendFailure(key(text, "failure"), r.Failure)
	}
	if r.TimeLimitSeconds != 0 {
		text = appendSeconds(text, "time_limit_seconds", r.TimeLimitSeconds)
	}
	if r.LargestRank != nil {
		text = appendInt(text, "summed_peak_memory_kb", r.SummedPeakKB)
		text = appendInt(text, "largest_rank", *r.LargestRank)
		text = appendString(key(text, "largest_rank_node"), r.LargestNode)
	}
	return append(text, "}\n"...)
}

func appendFailure(text []byte, f *protocol.Failure) []byte {
	text = appendString(append(text, `{"node":`...), f.Node)
	if f.Rank != nil {
		text = appendInt(appendInt(text, "rank", *f.Rank), "task", *f.Task)
	}
	text = appendString(key(text, "cause"), f.Cause)
	return append(appendStrings(key(text, "lines"), f.Lines), '}')
}

func key(text []byte, name string) []byte {
	return append(append(append(text, `,"`...), name...), `":`...)
}

func appendInt[T int | int64](text []byte, name string, value T) []byte {
	return strconv.AppendInt(key(text, name), int64(value), 10)
}

func appendSeconds(text []byte, name string, value float64) []byte {
	return strconv.AppendFloat(key(text, name), value, 'f', 6, 64)
}

func appendStrings(text []byte, values []string) []byte {
	text = append(text, '[')
	for index, value := range values {
		if index > 0 {
			text = append(text, ',')
		}
		text = appendString(text, value)
	}
	return append(text, ']')
}

// appendString escapes every control character, so that the file is safe to show on a terminal.
func appendString(text []byte, value string) []byte {
	const hex = "0123456789abcdef"
	text = append(text, '"')
	for _, char := range value {
		switch {
		case char == '"' || char == '\\':
			text = append(text, '\\', byte(char))
		case char < ' ' || char >= 0x7f && char < 0xa0:
			text = append(text, '\\', 'u', '0', '0', hex[char>>4], hex[char&0xf])
		default:
			text = utf8.AppendRune(text, char)
		}
	}
	return append(text, '"')
}

// SetUsage fills in a record's figures.
func (r *Record) SetUsage(usage protocol.Usage) {
	r.CPUSeconds, r.PeakMemoryKB, r.SummedPeakKB = usage.CPUTime.Seconds(), usage.PeakMemoryKB, usage.SummedPeakKB
	if usage.LargestNode != "" {
		r.LargestRank, r.LargestNode = &usage.LargestRank, usage.LargestNode
	}
}
