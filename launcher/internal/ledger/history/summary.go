package history

// This file works out how busy each job was.

import (
	"iter"
	"time"
)

// Summary is one job's use of its resources, from its first step's start to its last step's end.
type Summary struct {
	Job           string
	Steps, Failed int
	Unfinished    int // steps of which only the start is known
	CPUs, GPUs    int
	First, Last   time.Time

	heldCPUSeconds, usedCPUSeconds, heldGPUSeconds float64
}

// Summarize returns a summary for each job, in order of appearance.
func Summarize(records iter.Seq[*Record]) (summaries []Summary) {
	position := map[string]int{}
	for record := range records {
		if _, known := position[record.Job]; !known {
			position[record.Job] = len(summaries)
			summaries = append(summaries, Summary{})
		}
		summaries[position[record.Job]].Add(record)
	}
	return summaries
}

// Add counts one of the job's steps.
func (s *Summary) Add(record *Record) {
	if s.Steps == 0 {
		s.Job, s.First, s.Last = record.Job, record.Started, record.Started
	}
	s.Steps++
	if !record.HasStatus() {
		s.Unfinished++
	} else if record.Status != 0 {
		s.Failed++
	}
	s.CPUs, s.GPUs = max(s.CPUs, record.JobCPUs), max(s.GPUs, record.JobGPUs)
	s.cover(record.Started, record.End())
	s.usedCPUSeconds += record.CPUSeconds
	if !record.Overlap {
		s.heldCPUSeconds += float64(record.CPUs) * record.RunSeconds
		s.heldGPUSeconds += float64(record.GPUs) * record.RunSeconds
	}
}

func (s *Summary) cover(start, end time.Time) {
	if start.Before(s.First) {
		s.First = start
	}
	if end.After(s.Last) {
		s.Last = end
	}
}

// CPUsHeld is the part of the job's CPU time that steps had booked, from 0 to 1.
func (s *Summary) CPUsHeld() float64 { return s.part(s.heldCPUSeconds, s.CPUs) }

// CPUsUsed is the part of the job's CPU time that tasks spent computing.
func (s *Summary) CPUsUsed() float64 { return s.part(s.usedCPUSeconds, s.CPUs) }

// GPUsHeld is the part of the job's GPU time that steps had booked.
func (s *Summary) GPUsHeld() float64 { return s.part(s.heldGPUSeconds, s.GPUs) }

func (s *Summary) part(seconds float64, units int) float64 {
	available := s.Last.Sub(s.First).Seconds() * float64(units)
	if available <= 0 {
		return 0
	}
	return seconds / available
}
