package process

// This file keeps a fork cheap in a process with thousands of descriptors, each of which a child would copy and close.
// The child's few are put on a stage of low numbers. It starts on its parent's own table, and copies that only so far.

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	manyChildren = 64 // from here on a stage pays
	stageSize    = 32
)

// stage is under the supervisor's lock. Its idle descriptors are copies of null, which keeps their numbers.
type stage struct {
	null int
	idle []int
	all  []int
}

// newStage returns nil if there are no descriptors to spare.
func newStage() *stage {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	s := &stage{null: null, all: []int{null}}
	for range stageSize {
		fd, err := unix.FcntlInt(uintptr(null), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			s.close()
			return nil
		}
		s.idle, s.all = append(s.idle, fd), append(s.all, fd)
	}
	return s
}

func (s *stage) close() {
	for _, fd := range s.all {
		_ = unix.Close(fd)
	}
}

// putOnStage points a command at copies of its descriptors, all below end. With an end of 0 it has done nothing.
func (s *Supervisor) putOnStage(command *Command) (end int, clear func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stage == nil && len(s.children) >= manyChildren && s.highest == 0 { // which says that the kernel has close_range
		s.stage = newStage()
	}
	on := s.stage
	if on == nil || len(on.idle) < len(command.Files)+len(command.Extra) {
		return 0, func() {}
	}
	var taken []int
	move := func(fd *int) {
		if place := on.idle[len(on.idle)-1]; *fd != Null && *fd != place && unix.Dup3(*fd, place, unix.O_CLOEXEC) == nil {
			*fd, taken, on.idle = place, append(taken, place), on.idle[:len(on.idle)-1]
		}
		end = max(end, *fd+1, 1)
	}
	command.Files, command.Extra = slices.Clone(command.Files), slices.Clone(command.Extra)
	for index := range command.Files {
		move(&command.Files[index])
	}
	for index := range command.Extra {
		move(&command.Extra[index].FD)
	}
	return end, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, place := range taken {
			_ = unix.Dup3(on.null, place, unix.O_CLOEXEC) // cannot fail: both are open
		}
		on.idle = append(on.idle, taken...)
		s.dropIdleStage()
	}
}

func (s *Supervisor) dropIdleStage() {
	if s.stage != nil && len(s.children) == 0 && len(s.stage.idle) == stageSize {
		s.stage.close()
		s.stage = nil
	}
}

// copyFilesBelow must be a script's first call, since until then the child has its parent's descriptors themselves.
func (s *script) copyFilesBelow(end int) {
	if end > 0 {
		s.cloneFlags = unix.CLONE_FILES
		s.must(unix.SYS_CLOSE_RANGE, uintptr(end), uintptr(^uint32(0)), unix.CLOSE_RANGE_UNSHARE)
	}
}
