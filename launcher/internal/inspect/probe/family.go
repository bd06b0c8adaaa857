package probe

// This file gathers a step's processes by rank, and adds each rank up.

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

// family is a rank's living processes. The oldest, which is the task itself, comes first.
type family struct {
	step, rank int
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
	families := familiesOf(func(key process.StepKey, _ int) bool { return positions[key] > 0 })
	for index := range families {
		families[index].step = positions[families[index].key] - 1
	}
	return families
}

func familiesOf(wanted func(process.StepKey, int) bool) (families []family) {
	processes, _ := process.Census(wanted) // without /proc there is nothing to see
	seen := sinceBoot()
	slices.SortFunc(processes, func(a, b process.Process) int { return cmp.Or(cmp.Compare(a.Step, b.Step), a.Rank-b.Rank) })
	for _, found := range processes {
		if last := len(families) - 1; last < 0 || families[last].key != found.Step || families[last].rank != found.Rank {
			families = append(families, family{key: found.Step, rank: found.Rank, seen: seen})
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

// describe skips a rank whose SLURMD_NODENAME names another node. A rank that has cleared it counts for any node.
func (f *family) describe(node string, environ []byte) (rank Rank, belongs bool) {
	task := &f.members[0]
	rank = Rank{Step: f.step, Number: f.rank, Node: cmp.Or(variable(environ, "SLURMD_NODENAME"), node), PID: task.PID, Born: task.Born, Seen: f.seen}
	if node != "" && rank.Node != node {
		return rank, false
	}
	rank.GPUs = visibleGPUs(environ)
	for index := range f.members {
		rank.add(&f.members[index])
	}
	return rank, true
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

// program finds the process that does a rank's work, under whatever started it.
func (f *family) program() *process.Stat {
	current := &f.members[0]
	for range f.members {
		child, childTime := f.busiestChild(current)
		if child == nil || !isWrapper(current, child, childTime) {
			break
		}
		current = child
	}
	return current
}

// busiestChild counts a child's descendants for it. Of `app | tee log` it picks app, even if neither has computed yet.
func (f *family) busiestChild(parent *process.Stat) (busiest *process.Stat, most time.Duration) {
	var largest int64
	for index := range f.members {
		if child := &f.members[index]; child.Parent == parent.PID {
			if cpuTime, memoryKB := f.weigh(child); busiest == nil || cmp.Or(cmp.Compare(cpuTime, most), cmp.Compare(memoryKB, largest*3/2)) > 0 {
				busiest, most, largest = child, cpuTime, memoryKB
			}
		}
	}
	return busiest, most
}

func (f *family) weigh(root *process.Stat) (cpuTime time.Duration, memoryKB int64) {
	cpuTime, memoryKB = root.CPUTime, root.ResidentKB
	for index := range f.members {
		if child := &f.members[index]; child.Parent == root.PID {
			moreTime, moreMemory := f.weigh(child)
			cpuTime, memoryKB = cpuTime+moreTime, memoryKB+moreMemory
		}
	}
	return cpuTime, memoryKB
}

// isWrapper tells a process that only looks after another program from one that has forked workers of its own.
func isWrapper(parent, child *process.Stat, childTime time.Duration) bool {
	switch executableName(parent.PID) {
	case "sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "busybox", "time", "timeout":
		return true
	}
	if readText(procPath(parent.PID, "cmdline")) == readText(procPath(child.PID, "cmdline")) {
		return false
	}
	return childTime > parent.CPUTime || readText(procPath(parent.PID, "wchan")) == "do_wait"
}

func executableName(pid int) string {
	path, _ := os.Readlink(procPath(pid, "exe"))
	return strings.TrimSuffix(baseName(path), deletedSuffix)
}
