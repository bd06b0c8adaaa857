package protocol

import "time"

// Usage is what a step's ranks have used, each with the children that it waited for.
type Usage struct {
	Ranks               int // that have ended
	CPUTime, SystemTime time.Duration
	MostCPU, LeastCPU   RankFigure // in nanoseconds

	// The peaks of memory, in kilobytes. A rank whose peak is not known has 0.
	Largest, Smallest RankFigure
	SummedPeakKB      int64 // more than was ever in use at once, unless the ranks peaked together
}

// RankFigure is what one rank used.
type RankFigure struct {
	Value int64
	Rank  int
	Node  string
}

// Add counts an ended rank.
func (u *Usage) Add(node string, exit TaskExit) {
	cpu, memory := RankFigure{int64(exit.CPUTime), exit.Rank, node}, RankFigure{exit.PeakMemoryKB, exit.Rank, node}
	if u.Ranks == 0 {
		u.MostCPU, u.LeastCPU, u.Largest, u.Smallest = cpu, cpu, memory, memory
	}
	u.Ranks++
	u.CPUTime, u.SystemTime, u.SummedPeakKB = u.CPUTime+exit.CPUTime, u.SystemTime+exit.SystemTime, u.SummedPeakKB+exit.PeakMemoryKB
	u.MostCPU.offer(cpu, 1)
	u.LeastCPU.offer(cpu, -1)
	u.Largest.offer(memory, 1)
	u.Smallest.offer(memory, -1)
}

// offer keeps the figure that lies further in a direction. Of equal ones it keeps the lowest rank's, whichever ended first.
func (f *RankFigure) offer(other RankFigure, direction int64) {
	if lead := (other.Value - f.Value) * direction; lead > 0 || lead == 0 && other.Rank < f.Rank {
		*f = other
	}
}
