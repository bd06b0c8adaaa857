package protocol

import "time"

// Usage is what a step's ranks have used, each with the children that it waited for.
type Usage struct {
	CPUTime      time.Duration
	PeakMemoryKB int64 // of the largest rank
	LargestRank  int
	LargestNode  string // empty until a rank is added
	SummedPeakKB int64  // more than was ever in use at once, unless the ranks peaked together
}

// Add counts an ended rank. Of equally large ranks the lowest is named, whichever ended first.
func (u *Usage) Add(rank int, node string, cpuTime time.Duration, peakMemoryKB int64) {
	u.CPUTime += cpuTime
	u.SummedPeakKB += peakMemoryKB
	if u.LargestNode == "" || peakMemoryKB > u.PeakMemoryKB || peakMemoryKB == u.PeakMemoryKB && rank < u.LargestRank {
		u.PeakMemoryKB, u.LargestRank, u.LargestNode = peakMemoryKB, rank, node
	}
}
