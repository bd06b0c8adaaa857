package process

import (
	"os"
	"slices"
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
		switch {
		case resource == unix.RLIMIT_NOFILE:
			limits = append(limits, s.openFiles)
		case resource == unix.RLIMIT_NPROC:
			limits = append(limits, s.processes)
		case unix.Prlimit(0, resource, nil, &limit) == nil:
			limits = append(limits, Limit{resource, limit.Cur})
		}
	}
	return limits
}

// Nice returns this process's nice value.
func Nice() int {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // reading one's own cannot fail
	return 20 - priority                                  // the system call counts down from 40
}

// raise lifts a soft limit of this process to the hard one, and returns what it was.
func raise(resource int) Limit {
	var limit unix.Rlimit
	if _ = unix.Prlimit(0, resource, nil, &limit); limit.Cur != limit.Max { // neither call can fail
		_ = unix.Prlimit(0, resource, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}, nil)
	}
	return Limit{resource, limit.Cur}
}

// ShedLimits frees a daemon from the soft limits of the step that happened to start it.
func ShedLimits() {
	for _, resource := range [...]int{unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_DATA, unix.RLIMIT_AS, unix.RLIMIT_NPROC} {
		raise(resource)
	}
}

// Exec replaces this process with a program, which gets the limits that this one was started with.
func (s *Supervisor) Exec(path string, args, env []string) error {
	for _, limit := range [...]Limit{s.openFiles, s.processes} {
		var current unix.Rlimit
		if unix.Prlimit(0, limit.Resource, nil, &current) == nil {
			current.Cur = limit.Soft
			_ = unix.Prlimit(0, limit.Resource, &current, nil)
		}
	}
	return syscall.Exec(path, args, env)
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

// RoomForDescriptors tells how many more this process may open, but looks no further than wanted.
func RoomForDescriptors(wanted int) int {
	var limit unix.Rlimit
	_ = unix.Prlimit(0, unix.RLIMIT_NOFILE, nil, &limit) // reading one's own limit cannot fail
	var stat unix.Stat_t
	_ = unix.Stat("/proc/self/fd", &stat)
	open := int(stat.Size) // since Linux 6.2
	if open == 0 {
		entries, _ := os.ReadDir("/proc/self/fd")
		open = len(entries)
	}
	return min(wanted, int(limit.Cur)-open)
}

// RoomForProcesses tells how many more the user may start under a child's limits, but looks no further than wanted.
func (s *Supervisor) RoomForProcesses(limits []Limit, wanted int) int {
	limit := s.processes.Soft
	if at := slices.IndexFunc(limits, func(l Limit) bool { return l.Resource == unix.RLIMIT_NPROC }); at >= 0 {
		limit = min(limits[at].Soft, s.hardProcessLimit())
	}
	return roomForProcesses(limit, wanted)
}

// roomForProcesses counts the user's threads only if the machine's would not fit.
func roomForProcesses(limit uint64, wanted int) int {
	var machine unix.Sysinfo_t
	if _ = unix.Sysinfo(&machine); uint64(machine.Procs)+uint64(wanted) <= limit || unix.Getuid() == 0 {
		return wanted
	}
	used, user := 0, uint32(unix.Getuid())
	pids, _ := allPIDs()
	for _, pid := range pids {
		var threads unix.Stat_t
		if unix.Stat("/proc/"+strconv.Itoa(pid)+"/task", &threads) == nil && threads.Uid == user {
			used += int(threads.Nlink) - 2 // a folder for each, beside "." and ".."
		}
	}
	return max(0, min(wanted, int(limit)-used))
}
