package process

// This file lists the processes of steps, from /proc.

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a living process of a step.
type Process struct {
	Stat
	Step StepKey
	Rank int
}

// Scan lists the tagged processes that wanted accepts.
//
// A listing of /proc misses the child of a process that forks and ends meanwhile. So whenever a process
// that might have been wanted is gone before it was read, the ids that are new since then are read too.
func Scan(wanted func(step StepKey, rank int) bool) (found []Process, err error) {
	const mostListings = 100 // short processes of others can keep coming
	seen := map[int]bool{}
	for listings, missed := 0, true; missed && listings < mostListings; listings++ {
		pids, err := allPIDs()
		if err != nil {
			return nil, err
		}
		missed = false
		for _, pid := range slices.Backward(pids) { // the youngest are the likeliest to end
			if seen[pid] {
				continue
			}
			seen[pid] = true
			tag, err := tagOf(pid)
			if tag == 0 || !wanted(tag.step(), tag.rank()) {
				missed = missed || errors.Is(err, unix.ESRCH)
			} else if process, alive := read(pid); alive {
				process.Step, process.Rank = tag.step(), tag.rank()
				found = append(found, process)
			} else {
				missed = true
			}
		}
	}
	return found, nil
}

// withDescendants adds what the processes have started under another process tag, such as a nested step's tasks.
func withDescendants(roots []Process) (family []Process) {
	if len(roots) == 0 {
		return nil
	}
	seen := map[int]bool{os.Getpid(): true}
	for _, root := range roots {
		if !seen[root.PID] {
			seen[root.PID], family = true, append(family, root)
		}
	}
	children := map[int][]Process{}
	pids, _ := allPIDs() // the roots came from there
	for _, pid := range pids {
		if seen[pid] || errors.Is(unix.Kill(pid, 0), unix.EPERM) {
			continue
		}
		if process, alive := read(pid); alive {
			children[process.Parent] = append(children[process.Parent], process)
		}
	}
	for index := 0; index < len(family); index++ {
		parent := family[index]
		for _, child := range children[parent.PID] {
			child.Step, child.Rank = parent.Step, parent.Rank
			family = append(family, child)
		}
	}
	return family
}

func allPIDs() ([]int, error) { return idsIn("/proc") }

func idsIn(folder string) ([]int, error) {
	var names []string
	dir, err := os.Open(folder)
	if err == nil {
		names, err = dir.Readdirnames(0)
		_ = dir.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look for a step's processes: %w", err)
	}
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

func read(pid int) (process Process, alive bool) {
	process.Stat, alive = ReadStat("/proc/" + strconv.Itoa(pid) + "/stat")
	return process, alive
}

func (p Process) alive() bool {
	now, alive := read(p.PID)
	return alive && now.Born == p.Born
}

// Signal takes a handle before it checks who has the id, so that a reused id is never signalled.
func (p Process) Signal(number syscall.Signal) {
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return
	}
	if p.alive() {
		_ = handle.Signal(number) // it may be ending just now
	}
	_ = handle.Release()
}

// Unmarked lists this user's processes that are in no step.
func Unmarked() []int {
	pids, _ := allPIDs() // without /proc, no step runs either
	return slices.DeleteFunc(pids, func(pid int) bool {
		tag, err := tagOf(pid)
		return tag != 0 || err != nil
	})
}
