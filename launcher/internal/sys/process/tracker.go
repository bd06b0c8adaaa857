package process

// This file finds and ends a step's processes, whoever their parent is by now.

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killLimit bounds the wait for killed processes, which can be stuck in a driver or a file system.
	killLimit    = time.Minute
	longestPause = 50 * time.Millisecond
)

// Tracker knows the processes of one step under this kernel.
type Tracker struct {
	Key StepKey
	// Ranks, if not nil, are the only ones that count, in rising order. Several nodes
	// can share a kernel, as in containers and rehearsals, and each must find only its own.
	Ranks []int
	Node  string // does the same for a step of Slurm's, whose ranks may be dealt otherwise than planned
}

// Tracks tells whether a rank of a step is one of its own.
func (t Tracker) Tracks(step StepKey, rank int) bool {
	if covered := t.Key.Covers(step); !covered || t.Ranks == nil {
		return covered
	}
	_, found := slices.BinarySearch(t.Ranks, rank)
	return found
}

// Tagged lists the living processes that show the step's key.
func (t Tracker) Tagged() ([]Process, error) {
	if t.Key.IsSlurms() {
		return SlurmCensus(t.Node, Tracker{Key: t.Key}.Tracks)
	}
	return Scan(t.Tracks)
}

// Processes lists the living ones, each with its rank.
func (t Tracker) Processes() ([]Process, error) {
	tagged, err := t.Tagged()
	return withDescendants(tagged), err
}

// KillAll kills them all, and waits until they are gone.
func (t Tracker) KillAll() error {
	deadline := time.Now().Add(killLimit)
	var victims []Process
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		tagged, err := t.Tagged()
		victims = withDescendants(append(tagged, slices.DeleteFunc(victims, func(p Process) bool { return !p.alive() })...))
		if err != nil || len(victims) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d is still there %v after SIGKILL", victims[0].PID, killLimit)
		}
		killParentsFirst(victims)
		time.Sleep(pause)
	}
}

// killParentsFirst keeps a script from seeing its child end, and going on to its next command or to a status of 0.
func killParentsFirst(victims []Process) {
	left := make(map[int]Process, len(victims))
	for _, process := range victims {
		left[process.PID] = process
	}
	var kill func(pid int)
	kill = func(pid int) {
		if process, found := left[pid]; found {
			delete(left, pid)
			kill(process.Parent)
			process.Signal(unix.SIGKILL)
		}
	}
	for _, process := range victims {
		kill(process.PID)
	}
}

// Await waits until none is left, or until stop is closed.
func (t Tracker) Await(stop <-chan struct{}) {
	for pause := time.Millisecond; ; pause = min(2*pause, 4*longestPause) {
		if tagged, _ := t.Tagged(); len(tagged) == 0 { // KillAll reports a missing /proc
			return
		}
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
	}
}

// SignalStrays signals a step's processes that are in none of the given process groups.
func (s *Supervisor) SignalStrays(step Tracker, groups map[int]bool, number syscall.Signal) {
	for _, process := range s.scan.fresh()[step.Key] {
		if step.Tracks(process.Step, process.Rank) && !groups[process.group] {
			process.Signal(number)
		}
	}
}

// sharedScan lets one scan of /proc serve many callers, since a farm's items get a signal all at once.
type sharedScan struct {
	mutex  sync.Mutex
	began  time.Time
	byStep map[StepKey][]Process
}

// fresh returns a scan that began after the call.
func (c *sharedScan) fresh() map[StepKey][]Process {
	asked := time.Now()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.began.After(asked) {
		c.began, c.byStep = time.Now(), map[StepKey][]Process{}
		tagged, _ := Scan(func(StepKey, int) bool { return true })
		for _, process := range tagged {
			c.byStep[process.Step] = append(c.byStep[process.Step], process)
		}
	}
	return c.byStep
}
