// Package history records steps as lines of JSON, keeps each job's lines after its end, and reads them back.
package history

import (
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"

	"glaunch/launcher/internal/protocol"
)

// Version is the format of the lines. Fields may be added within a version.
const Version = 1

// Record is a step. Its last record counts: one that was written while it ran gives way to that of its end.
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
	PeakMemoryKB int64     `json:"peak_memory_kb,omitempty"`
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
	Retry            *protocol.Retry   `json:"retry,omitempty"`
	// These are missing where no rank was measured, and from older records. The largest rank's peak is PeakMemoryKB.
	SummedPeakKB int64  `json:"summed_peak_memory_kb,omitempty"`
	LargestRank  *int   `json:"largest_rank,omitempty"`
	LargestNode  string `json:"largest_rank_node,omitempty"`
	// SystemSeconds is the kernel's part of CPUSeconds.
	SystemSeconds *float64 `json:"system_seconds,omitempty"`
	// Only a step of several tasks has these.
	MostCPU     *Extreme `json:"most_cpu_seconds,omitempty"`
	LeastCPU    *Extreme `json:"least_cpu_seconds,omitempty"`
	LeastMemory *Extreme `json:"least_peak_memory_kb,omitempty"`

	// Running marks a record from before the step's end. It has a Status only if the job has begun to end the step.
	Running bool `json:"running,omitempty"`
	// Unkept marks a step whose user has turned the record off, so that it goes with the job's state folder.
	Unkept bool `json:"unkept,omitempty"`
}

// Extreme is the rank that used most or least of something.
type Extreme struct {
	Value float64 `json:"value"`
	Rank  int     `json:"rank"`
	Node  string  `json:"node"`
}

// End is when the step ended, or was last known to run.
func (r *Record) End() time.Time {
	return r.Started.Add(time.Duration(r.RunSeconds * float64(time.Second)))
}

// opening starts every line, and occurs nowhere else since strings escape their quotes.
const opening = `{"v":`

// unkeptEnd ends the line of an Unkept record.
const unkeptEnd = `,"unkept":true}` + "\n"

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
	if r.PeakMemoryKB != 0 {
		text = appendInt(text, "peak_memory_kb", r.PeakMemoryKB)
	}
	if r.HasStatus() {
		text = appendInt(text, "status", r.Status)
	}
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
	if r.Retry != nil { // such a step is long
		retry, _ := json.Marshal(r.Retry)
		text = append(key(text, "retry"), retry...)
	}
	if r.Failure != nil {
		text = appendFailure(key(text, "failure"), r.Failure)
	}
	if r.TimeLimitSeconds != 0 {
		text = appendSeconds(text, "time_limit_seconds", r.TimeLimitSeconds)
	}
	text = r.appendUsage(text)
	if r.Running {
		text = append(key(text, "running"), "true"...)
	}
	if r.Unkept {
		return append(text, unkeptEnd...)
	}
	return append(text, "}\n"...)
}

// HasStatus is false for a step of which only the start is known.
func (r *Record) HasStatus() bool { return !r.Running || r.Status != 0 }

func (r *Record) appendUsage(text []byte) []byte {
	if r.SummedPeakKB != 0 {
		text = appendInt(text, "summed_peak_memory_kb", r.SummedPeakKB)
	}
	if r.LargestRank != nil {
		text = appendInt(text, "largest_rank", *r.LargestRank)
		text = appendString(key(text, "largest_rank_node"), r.LargestNode)
	}
	if r.SystemSeconds != nil {
		text = appendSeconds(text, "system_seconds", *r.SystemSeconds)
	}
	text = appendExtreme(text, "most_cpu_seconds", r.MostCPU)
	text = appendExtreme(text, "least_cpu_seconds", r.LeastCPU)
	return appendExtreme(text, "least_peak_memory_kb", r.LeastMemory)
}

func appendExtreme(text []byte, name string, extreme *Extreme) []byte {
	if extreme == nil {
		return text
	}
	text = strconv.AppendFloat(append(key(text, name), `{"value":`...), extreme.Value, 'f', -1, 64)
	text = appendInt(text, "rank", extreme.Rank)
	return append(appendString(key(text, "node"), extreme.Node), '}')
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

// SetUsage fills in a record's figures, and leaves out those that are not known.
func (r *Record) SetUsage(usage protocol.Usage) {
	if usage.Ranks == 0 {
		return
	}
	r.CPUSeconds, r.SystemSeconds = usage.CPUTime.Seconds(), new(usage.SystemTime.Seconds())
	if largest := usage.Largest; largest.Value > 0 {
		r.PeakMemoryKB, r.LargestRank, r.LargestNode, r.SummedPeakKB = largest.Value, &largest.Rank, largest.Node, usage.SummedPeakKB
	}
	if usage.Ranks > 1 {
		r.MostCPU, r.LeastCPU = newExtreme(usage.MostCPU, 1e9), newExtreme(usage.LeastCPU, 1e9)
	}
	if usage.Ranks > 1 && usage.Smallest.Value > 0 {
		r.LeastMemory = newExtreme(usage.Smallest, 1)
	}
}

func newExtreme(figure protocol.RankFigure, unit float64) *Extreme {
	return &Extreme{float64(figure.Value) / unit, figure.Rank, figure.Node}
}
