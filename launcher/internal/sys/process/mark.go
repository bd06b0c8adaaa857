package process

// A step's processes are known by a mark: a huge soft limit that spells the step and the rank. It passes
// through fork, exec, setsid and a cleared environment alike, and is too large to restrain anything.

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// StepKey tells a step from all others, on every node. No step has the key 0.
type StepKey uint64

// Mark is the value of the limit. The zero value leaves a child with its parent's.
type Mark uint64

// NoMark takes a child out of the step that its parent runs in.
const NoMark Mark = unix.RLIM_INFINITY

const (
	markBit  = 1 << 62
	rankBits = 22
)

// carriers are the limits that hold the mark. Either is enough, so a finite hard limit on one does no harm.
func carriers() [2]int { return [...]int{unix.RLIMIT_LOCKS, unix.RLIMIT_RTTIME} }

// A group's key has the highest bit set and the lowest bits clear. The steps that run in it have their slots there.
const (
	groupBit = markBit >> rankBits >> 1
	// MostMembers is how many steps can run in one group at a time.
	MostMembers = 1<<10 - 1
)

// NewStepKey returns a random key.
func NewStepKey() StepKey { return StepKey(1 + rand.Uint64N(groupBit-1)) }

// NewGroupKey returns a random key for a booking in which several steps run.
func NewGroupKey() StepKey { return StepKey(groupBit|rand.Uint64N(groupBit)) &^ MostMembers }

// Member returns the key of the step in one of a group's slots.
func (k StepKey) Member(slot int) StepKey { return k | StepKey(slot+1) }

// Holder returns the key under which the step's resources are booked.
func (k StepKey) Holder() StepKey {
	if k&groupBit != 0 {
		return k &^ MostMembers
	}
	return k
}

// Covers tells whether the other is the same step, or runs in this group.
func (k StepKey) Covers(other StepKey) bool { return other == k || other.Holder() == k }

// Mark returns what the processes of one rank carry.
func (k StepKey) Mark(rank int) Mark { return Mark(markBit | uint64(k)<<rankBits | uint64(rank)) }

// OwnStep returns the key of the step that this process runs in, or 0.
func OwnStep() StepKey {
	mark, _ := markOf(0)
	return cmp.Or(mark.step(), givenKey(os.Getenv))
}

func (m Mark) step() StepKey { return StepKey(m &^ markBit >> rankBits) }

func (m Mark) rank() int { return int(m & (1<<rankBits - 1)) }

// markOf returns 0 for a process without a mark, and an error for one that is gone or another user's.
func markOf(pid int) (Mark, error) {
	for _, resource := range carriers() {
		var limit unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &limit)
		if errors.Is(err, unix.EPERM) && unix.Kill(pid, 0) == nil {
			return listedMark(pid), nil
		}
		if err != nil {
			return 0, err
		}
		if limit.Cur/markBit == 1 {
			return Mark(limit.Cur), nil
		}
	}
	return 0, nil
}

// listedMark is the slow way, for a process of ours that has changed its group, as with sg or newgrp. prlimit refuses those.
func listedMark(pid int) Mark {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	for _, name := range [...]string{"Max file locks", "Max realtime timeout"} {
		var soft Mark
		_, rest, _ := strings.Cut(string(table), name)
		_, _ = fmt.Sscan(rest, &soft) // "unlimited" leaves 0
		if soft/markBit == 1 {
			return soft
		}
	}
	return 0
}
