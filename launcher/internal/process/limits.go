package process

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Limit is a soft resource limit.
type Limit struct {
	Resource int
	Soft     uint64
}

// CallerLimits returns the soft limits that this process was started with.
func (s *Supervisor) CallerLimits(resources []int) []Limit {
	limits := make([]Limit, 0, len(resources))
	for _, resource := range resources {
		var limit unix.Rlimit
		if resource == unix.RLIMIT_NOFILE {
			limits = append(limits, s.openFiles)
		} else if unix.Prlimit(0, resource, nil, &limit) == nil {
			limits = append(limits, Limit{resource, limit.Cur})
		}
	}
	return limits
}

// callerOpenFiles recovers the limit that Go raised before main. The syscall package keeps it
// to itself, but puts it back before an exec, and so also before one that is bound to fail.
func callerOpenFiles() Limit {
	var raised, original unix.Rlimit
	_ = unix.Prlimit(0, unix.RLIMIT_NOFILE, nil, &raised) // reading one's own limit cannot fail
	_ = syscall.Exec("", nil, nil)
	_ = unix.Prlimit(0, unix.RLIMIT_NOFILE, &raised, &original)
	return Limit{unix.RLIMIT_NOFILE, original.Cur}
}

// highestToClose is the last descriptor that a child must close one by one, on kernels without close_range.
func highestToClose() int {
	const noSuchDescriptor = 1 << 30
	if unix.CloseRange(noSuchDescriptor, noSuchDescriptor, 0) == nil {
		return 0
	}
	entries, _ := os.ReadDir("/proc/self/fd")
	highest := 0
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		highest = max(highest, fd)
	}
	return highest
}

// ReserveDescriptors grows the descriptor table in one move. In a process with threads
// each growth waits for an RCU grace period, which takes longer than many forks.
func ReserveDescriptors(count int) {
	const initialTable = 64
	if count < initialTable {
		return
	}
	if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, count); err == nil {
		_ = unix.Close(fd)
	}
}
