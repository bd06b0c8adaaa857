package process

// A step's processes are known by a mark: a huge random soft limit on file locks. Linux does not
// enforce that limit, and it passes through fork, exec, setsid and a cleared environment alike.

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const lowestMark = 1 << 62

// StepKey tells a step from all others, on every node.
type StepKey = uint64

// NewMark returns a mark that no other step has.
func NewMark() uint64 { return lowestMark + rand.Uint64N(lowestMark) }

// OwnMark returns the mark of the step that this process runs in, or 0.
func OwnMark() uint64 { return markOf(0) }

func markOf(pid int) uint64 {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Cur/lowestMark != 1 {
		return 0
	}
	return limit.Cur
}

func markLimit(mark uint64) Limit {
	if mark == 0 {
		mark = unix.RLIM_INFINITY
	}
	return Limit{unix.RLIMIT_LOCKS, mark}
}

// HasOrphans tells whether a step whose tasks have ended may have left a process behind.
// It spares nearly every step the search through all of the machine's processes.
func (s *Supervisor) HasOrphans(mark uint64) bool {
	if errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return false
	}
	// Orphans go to the first thread. The kernel's list can skip one while others end, hence two looks.
	for range 2 {
		list, err := os.ReadFile("/proc/self/task/" + strconv.Itoa(s.self) + "/children")
		if err != nil {
			return true
		}
		for word := range strings.FieldsSeq(string(list)) {
			if pid, _ := strconv.Atoi(word); !s.isChild(pid) && markOf(pid) == mark {
				return true
			}
		}
	}
	return false
}
