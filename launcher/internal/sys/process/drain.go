package process

// This file lets a task's helpers finish with what it wrote to them.

import (
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// drainLimit is for a process that reads a pipe but does not end with its input.
const drainLimit = 5 * time.Second

// Drain waits for the processes whose input is a pipe of the tasks' own making, such as the tee of "exec > >(tee log)". It kills
// the others, which could keep that pipe open. inputs are the inodes of the tasks' own inputs. Time does not count while heldUp is true.
func (t Tracker) Drain(inputs []uint64, heldUp func() bool, stop <-chan struct{}) {
	deadline := time.Now().Add(drainLimit)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, longestPause) {
		all, _ := t.Processes() // the clean-up reports a missing /proc
		helpers := withDescendants(slices.DeleteFunc(slices.Clone(all), func(p Process) bool { return !p.mayBeHelper(inputs) }))
		if len(helpers) == 0 {
			return
		}
		spared := map[int]bool{}
		for _, helper := range helpers {
			spared[helper.PID] = true
		}
		killParentsFirst(slices.DeleteFunc(all, func(p Process) bool { return spared[p.PID] }))
		if heldUp() {
			deadline = time.Now().Add(drainLimit)
		}
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
	}
}

// mayBeHelper includes a process that has hardly run yet, and so has not arranged its descriptors.
func (p Process) mayBeHelper(inputs []uint64) bool {
	var input unix.Stat_t
	err := unix.Stat("/proc/"+strconv.Itoa(p.PID)+"/fd/0", &input)
	return err == nil && input.Mode&unix.S_IFMT == unix.S_IFIFO && !slices.Contains(inputs, input.Ino) || p.State == 'R' && p.CPUTime == 0
}
