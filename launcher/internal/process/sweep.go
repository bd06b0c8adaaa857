package process

// This file finds and ends a step's processes, whoever their parent is by now.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sweepLimit bounds the wait for killed processes, which can be stuck in a driver or a file system.
	sweepLimit   = time.Minute
	longestPause = 50 * time.Millisecond
)

// member is a living process.
type member struct {
	pid, parent, group int
	birth              string // its start time, which tells it from a later process with the same id
}

// Sweep kills every process that carries the mark, with its descendants, and waits until all are gone.
func Sweep(mark uint64) error {
	deadline := time.Now().Add(sweepLimit)
	var doomed []member
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		var err error
		if doomed, err = survivors(mark, doomed); err != nil || len(doomed) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d is still there %v after SIGKILL", doomed[0].pid, sweepLimit)
		}
		for _, process := range doomed {
			process.signal(unix.SIGKILL)
		}
		time.Sleep(pause)
	}
}

// Await waits until no process carries the mark, or until stop is closed.
func Await(mark uint64, stop <-chan struct{}) {
	for pause := time.Millisecond; len(marked(mark)) > 0; pause = min(2*pause, 4*longestPause) {
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
	}
}

// SignalStrays signals the marked processes that are in none of the given process groups.
func SignalStrays(mark uint64, groups map[int]bool, number syscall.Signal) {
	for _, process := range marked(mark) {
		if !groups[process.group] {
			process.signal(number)
		}
	}
}

// survivors returns the marked processes, those of known that still live, and the descendants of both.
func survivors(mark uint64, known []member) ([]member, error) {
	pids, err := allPIDs()
	if err != nil {
		return nil, err
	}
	found := markedAmong(pids, mark)
	for _, process := range known {
		if process.alive() {
			found = append(found, process)
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	return withDescendants(found, pids), nil
}

func withDescendants(roots []member, pids []int) []member {
	children := map[int][]member{}
	for _, pid := range pids {
		if process, alive := readMember(pid); alive && process.mayBeKilled() {
			children[process.parent] = append(children[process.parent], process)
		}
	}
	var family []member
	seen := map[int]bool{os.Getpid(): true}
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		if process := queue[0]; !seen[process.pid] {
			seen[process.pid] = true
			family = append(family, process)
			queue = append(queue, children[process.pid]...)
		}
	}
	return family
}

func marked(mark uint64) []member {
	pids, _ := allPIDs() // without /proc nobody can be found; Sweep reports it
	return markedAmong(pids, mark)
}

func markedAmong(pids []int, mark uint64) []member {
	var found []member
	for _, pid := range pids {
		if mark == 0 || markOf(pid) != mark {
			continue
		}
		if process, alive := readMember(pid); alive {
			found = append(found, process)
		}
	}
	return found
}

func allPIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("cannot look for a step's processes: %w", err)
	}
	pids := make([]int, 0, len(entries))
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

func readMember(pid int) (process member, alive bool) {
	const state, parent, group, threads, birth = 0, 1, 2, 17, 19 // fields after the command's name
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= birth {
		return member{}, false
	}
	process = member{pid: pid, birth: string(fields[birth])}
	process.parent, _ = strconv.Atoi(string(fields[parent]))
	process.group, _ = strconv.Atoi(string(fields[group]))
	// A process shows as a zombie once its first thread has ended, while others may run on.
	ended := (fields[state][0] == 'Z' || fields[state][0] == 'X') && string(fields[threads]) == "1"
	return process, !ended
}

func (m member) alive() bool {
	now, alive := readMember(m.pid)
	return alive && now.birth == m.birth
}

func (m member) mayBeKilled() bool { return !errors.Is(unix.Kill(m.pid, 0), unix.EPERM) }

// signal takes a handle before it checks who has the id, so that a reused id is never signalled.
func (m member) signal(number syscall.Signal) {
	handle, err := os.FindProcess(m.pid)
	if err != nil {
		return
	}
	if m.alive() {
		_ = handle.Signal(number) // it may be ending just now
	}
	_ = handle.Release()
}
