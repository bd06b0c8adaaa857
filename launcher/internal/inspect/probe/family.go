package probe

// This file gathers a step's processes by rank, and adds each rank up.

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

// family is the living processes of a task, or of a worker in it. That process itself comes first.
type family struct {
	step, task int
	rank       int // the task's, or the worker's own
	key        process.StepKey
	members    []process.Stat
	seen       time.Duration
}

// familiesIn finds the ranks of any number of steps in one pass. A step that a rank has started is a step of its own.
func familiesIn(steps []process.StepKey) []family {
	positions := make(map[process.StepKey]int, len(steps))
	for index, key := range steps {
		positions[key] = index + 1
	}
	wanted := func(key process.StepKey, _ int) bool { return positions[key] > 0 }
	processes, _ := process.Scan(wanted) // without /proc there is nothing to see
	if slices.ContainsFunc(steps, process.StepKey.IsSlurms) {
		slurms, _ := process.SlurmCensus("", wanted)
		processes = append(processes, slurms...)
	}
	families := gather(processes)
	for index := range families {
		families[index].step = positions[families[index].key] - 1
	}
	return families
}

func familiesOf(tracker process.Tracker) []family {
	processes, _ := tracker.Tagged() // without /proc there is nothing to see
	return gather(processes)
}

func gather(processes []process.Process) (families []family) {
	seen := sinceBoot()
	slices.SortFunc(processes, func(a, b process.Process) int { return cmp.Or(cmp.Compare(a.Step, b.Step), a.Rank-b.Rank) })
	for _, found := range processes {
		if last := len(families) - 1; last < 0 || families[last].key != found.Step || families[last].task != found.Rank {
			families = append(families, family{key: found.Step, task: found.Rank, rank: found.Rank, seen: seen})
		}
		families[len(families)-1].members = append(families[len(families)-1].members, found.Stat)
	}
	for _, family := range families {
		slices.SortFunc(family.members, func(a, b process.Stat) int { return cmp.Or(cmp.Compare(a.Born, b.Born), a.PID-b.PID) })
	}
	return families
}

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // this clock always exists
	return time.Duration(now.Nano())
}

// identify skips a task whose SLURMD_NODENAME names another node. A task that has cleared it counts for any node.
func (f *family) identify(node string, environ []byte) (rank Rank, belongs bool) {
	rank = Rank{Step: f.step, Task: f.task, Node: cmp.Or(variable(environ, "SLURMD_NODENAME"), node), Seen: f.seen}
	return rank, node == "" || rank.Node == node
}

// describe adds what the family uses to its task's identity.
func (f *family) describe(rank Rank, environ []byte) Rank {
	rank.Number, rank.PID, rank.Born, rank.GPUs = f.rank, f.members[0].PID, f.members[0].Born, visibleGPUs(environ)
	for index := range f.members {
		rank.add(&f.members[index])
	}
	return rank
}

func (r *Rank) add(member *process.Stat) {
	r.CPUTime += member.CPUTime
	r.MemoryKB += member.ResidentKB
	r.Threads += member.Threads
	r.State = max(r.State, stateOf(member.State))
	for _, tid := range threadIDs(member) {
		r.CPUs = r.CPUs.Union(affinityOf(tid))
		if r.State == Sleeping && tid != member.PID {
			r.State = threadState(member.PID, tid)
		}
	}
}

func (f *family) peakMemoryKB() (sum int64) {
	for _, member := range f.members {
		sum += process.PeakKB(member.PID)
	}
	return sum
}
