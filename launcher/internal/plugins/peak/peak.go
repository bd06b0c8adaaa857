// Package peak measures each rank's peak memory: that of all its processes, and nothing of the process that forked it.
//
// The kernel's figure for an ended task is only that of its largest process, and starts at the size of its parent.
// So it counts only where it is above that, and samples of the ranks' processes give the rest.
package peak

import (
	"os"
	"sync"
	"time"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	// The pause between samples is a quarter of the youngest step's age, within these bounds.
	shortestPause, longestPause = 20 * time.Millisecond, 5 * time.Second
	// sampleShare keeps the sampling to that part of one core, however many processes the node has.
	sampleShare = 100
	longestRest = time.Second // on a crowded node a sample takes long, though it costs little
	// parentSlackKB allows for the kernel's counts of pages, which are not exact.
	parentSlackKB = 1024
)

// Node is the whole plugin: it corrects the figure in a task's exit.
func Node() node.Plugin {
	s := &sampler{steps: map[*step]bool{}, ownName: sync.OnceValue(func() string {
		own, _ := process.ReadStat("/proc/self/stat")
		return own.Name
	})}
	return node.Plugin{Name: "peak", Prepare: s.prepare}
}

// sampler looks at all of a node's steps in one pass.
type sampler struct {
	ownName func() string

	mutex sync.Mutex
	steps map[*step]bool
	timer *time.Timer
	due   time.Time // zero while no sample is planned
	rest  time.Time // no sample starts before this
}

type step struct {
	*node.Tasks
	started  time.Time
	parentKB int64         // the most that this process had at a fork
	peakKB   map[int]int64 // by rank
}

func (s *sampler) prepare(t *node.Tasks) (*node.Hooks, error) {
	watched := &step{Tasks: t, peakKB: map[int]int64{}}
	return &node.Hooks{
		BeforeTasks: func() error {
			s.add(watched)
			return nil
		},
		OnExit: func(_ *node.Fork, exit *protocol.TaskExit) { exit.PeakMemoryKB = s.peakOf(watched, exit) },
		OnEnd: func() {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			delete(s.steps, watched)
		},
	}, nil
}

func (s *sampler) add(watched *step) {
	watched.started, watched.parentKB = time.Now(), process.OwnPeakKB()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.steps[watched] = true
	s.plan(shortestPause)
}

// peakOf returns 0 for a rank that was too small and too short to be measured.
func (s *sampler) peakOf(watched *step, exit *protocol.TaskExit) int64 {
	parentKB := max(watched.parentKB, process.OwnPeakKB())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if exit.PeakMemoryKB <= parentKB+parentSlackKB {
		return watched.peakKB[exit.Rank]
	}
	return max(watched.peakKB[exit.Rank], exit.PeakMemoryKB)
}

// plan brings the next sample forward, if need be.
func (s *sampler) plan(pause time.Duration) {
	pause = max(pause, time.Until(s.rest))
	due := time.Now().Add(pause)
	if !s.due.IsZero() && s.due.Before(due) {
		return
	}
	s.due = due
	if s.timer == nil {
		s.timer = time.AfterFunc(pause, s.sample)
	} else {
		s.timer.Reset(pause)
	}
}

func (s *sampler) sample() {
	began, byKey := time.Now(), map[process.StepKey][]*step{}
	s.mutex.Lock()
	for watched := range s.steps { // a rehearsal has one for each node
		byKey[watched.Tracker.Key] = append(byKey[watched.Tracker.Key], watched)
	}
	s.mutex.Unlock()
	found, _ := process.ScanBelow(rootsOf(byKey), func(key process.StepKey, _ int) bool { return byKey[key] != nil }) // without /proc there are no samples
	sums := sumByRank(found, s.ownName())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for r, sum := range sums {
		for _, watched := range byKey[r.step] {
			if watched.Tracker.Tracks(r.step, r.number) {
				watched.peakKB[r.number] = max(watched.peakKB[r.number], sum)
			}
		}
	}
	s.due, s.rest = time.Time{}, time.Now().Add(min(sampleShare*time.Since(began), longestRest))
	for watched := range s.steps {
		s.plan(min(max(time.Since(watched.started)/4, shortestPause), longestPause))
	}
}

// rootsOf lists the tasks, and what they have left to this process.
func rootsOf(byKey map[process.StepKey][]*step) (roots []int) {
	for _, steps := range byKey {
		if roots == nil {
			roots, _ = steps[0].Supervisor.Adopted() // without the kernel's lists, ScanBelow looks at all processes
		}
		for _, watched := range steps {
			roots = append(roots, watched.PIDs()...)
		}
	}
	return roots
}

type rank struct {
	step   process.StepKey
	number int
}

// sumByRank leaves out a task that has not loaded its program yet, and so still has this process's name and memory.
func sumByRank(found []process.Process, ownName string) map[rank]int64 {
	sums, own := map[rank]int64{}, os.Getpid()
	for _, member := range found {
		if member.Parent != own || member.Name != ownName {
			sums[rank{member.Step, member.Rank}] += member.ResidentKB
		}
	}
	return sums
}
