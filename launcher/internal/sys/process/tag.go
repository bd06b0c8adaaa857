package process

// A step's processes are known by a process tag: a huge soft limit that spells the step and the rank. It passes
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

// Tag is the value of the limit. The zero value leaves a child with its parent's.
type Tag uint64

// NoTag takes a child out of the step that its parent runs in.
const NoTag Tag = unix.RLIM_INFINITY

const (
	tagBit   = 1 << 62
	rankBits = 22
)

// carriers are the limits that hold the tag. Either is enough, so a finite hard limit on one does no harm.
func carriers() [2]int { return [...]int{unix.RLIMIT_LOCKS, unix.RLIMIT_RTTIME} }

// A group's key has the highest bit set and the lowest bits clear. The steps that run in it have their slots there.
const (
	groupBit = tagBit >> rankBits >> 1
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

// Tag returns what the processes of one rank carry.
func (k StepKey) Tag(rank int) Tag { return Tag(tagBit | uint64(k)<<rankBits | uint64(rank)) }

// OwnStep returns the key of the step that this process runs in, or 0.
func OwnStep() StepKey {
	tag, _ := tagOf(0)
	return cmp.Or(tag.step(), givenKey(os.Getenv))
}

func (m Tag) step() StepKey { return StepKey(m &^ tagBit >> rankBits) }

func (m Tag) rank() int { return int(m & (1<<rankBits - 1)) }

// tagOf returns 0 for a process without a tag, and an error for one that is gone or another user's.
func tagOf(pid int) (Tag, error) {
	for _, resource := range carriers() {
		var limit unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &limit)
		if errors.Is(err, unix.EPERM) && unix.Kill(pid, 0) == nil {
			return listedTag(pid), nil
		}
		if err != nil {
			return 0, err
		}
		if limit.Cur/tagBit == 1 {
			return Tag(limit.Cur), nil
		}
	}
	return 0, nil
}

// listedTag is the slow way, for a process of ours that has changed its group, as with sg or newgrp. prlimit refuses those.
func listedTag(pid int) Tag {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	for _, name := range [...]string{"Max file locks", "Max realtime timeout"} {
		var soft Tag
		_, rest, _ := strings.Cut(string(table), name)
		_, _ = fmt.Sscan(rest, &soft) // "unlimited" leaves 0
		if soft/tagBit == 1 {
			return soft
		}
	}
	return 0
}
