package process

// This file keeps a fork cheap in a process with thousands of descriptors, each of which a child would copy and close.
// The child's few are first copied to a pool of low numbers. It starts on its parent's own table, and copies that only so far.

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	manyChildren = 64 // from here on the pool pays
	poolSize     = 32
)

// fdPool is under the supervisor's lock. Its idle descriptors are copies of null, which keeps their numbers.
type fdPool struct {
	null int
	idle []int
}

// newFDPool returns nil if there are no descriptors to spare.
func newFDPool() *fdPool {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	p := &fdPool{null: null}
	for range poolSize {
		fd, err := unix.FcntlInt(uintptr(null), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			p.close()
			return nil
		}
		p.idle = append(p.idle, fd)
	}
	return p
}

func (p *fdPool) close() {
	for _, fd := range append(p.idle, p.null) {
		_ = unix.Close(fd)
	}
}

// moveToPool points a command at copies of its descriptors, all below end. With an end of 0 it has done nothing.
func (s *Supervisor) moveToPool(command *Command) (end int, release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.pool == nil && len(s.children) >= manyChildren && s.highest == 0 { // which says that the kernel has close_range
		s.pool = newFDPool()
	}
	pool := s.pool
	if pool == nil || len(pool.idle) < len(command.Files)+len(command.Extra) {
		return 0, func() {}
	}
	var taken []int
	move := func(fd *int) {
		if place := pool.idle[len(pool.idle)-1]; *fd != Null && *fd != place && unix.Dup3(*fd, place, unix.O_CLOEXEC) == nil {
			*fd, taken, pool.idle = place, append(taken, place), pool.idle[:len(pool.idle)-1]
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
			_ = unix.Dup3(pool.null, place, unix.O_CLOEXEC) // cannot fail: both are open
		}
		pool.idle = append(pool.idle, taken...)
		s.dropIdlePool()
	}
}

func (s *Supervisor) dropIdlePool() {
	if s.pool != nil && len(s.children) == 0 && len(s.pool.idle) == poolSize {
		s.pool.close()
		s.pool = nil
	}
}

// copyFilesBelow must be a script's first call, since until then the child has its parent's descriptors themselves.
func (s *script) copyFilesBelow(end int) {
	if end > 0 {
		s.cloneFlags = unix.CLONE_FILES
		s.must(unix.SYS_CLOSE_RANGE, uintptr(end), uintptr(^uint32(0)), unix.CLOSE_RANGE_UNSHARE)
	}
}
