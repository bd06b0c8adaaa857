package process

import (
	"os"
	"runtime"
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

// Resource is a limit that can pass from a caller to its tasks, under Slurm's name for it.
type Resource struct {
	Name   string
	Number int
}

// Resources lists them all.
func Resources() []Resource {
	return []Resource{
		{"AS", unix.RLIMIT_AS}, {"CORE", unix.RLIMIT_CORE}, {"CPU", unix.RLIMIT_CPU}, {"DATA", unix.RLIMIT_DATA},
		{"FSIZE", unix.RLIMIT_FSIZE}, {"MEMLOCK", unix.RLIMIT_MEMLOCK}, {"NOFILE", unix.RLIMIT_NOFILE},
		{"NPROC", unix.RLIMIT_NPROC}, {"RSS", unix.RLIMIT_RSS}, {"STACK", unix.RLIMIT_STACK},
	}
}

// ownLimit returns a limit of this process. Reading one cannot fail.
func ownLimit(resource int) (limit unix.Rlimit) {
	_ = unix.Prlimit(0, resource, nil, &limit)
	return limit
}

// setSoftLimit changes a limit of this process, as far as the hard one allows, and returns what it was.
func setSoftLimit(resource int, soft uint64) Limit {
	before := ownLimit(resource)
	if after := (unix.Rlimit{Cur: min(soft, before.Max), Max: before.Max}); after != before {
		_ = unix.Prlimit(0, resource, &after, nil)
	}
	return Limit{resource, before.Cur}
}

// CallerLimits returns the soft limits that this process was started with.
func (s *Supervisor) CallerLimits(resources []int) (limits []Limit) {
	for _, resource := range resources {
		switch resource {
		case unix.RLIMIT_NOFILE:
			limits = append(limits, s.openFiles)
		case unix.RLIMIT_NPROC:
			limits = append(limits, s.processes)
		default:
			limits = append(limits, Limit{resource, ownLimit(resource).Cur})
		}
	}
	return limits
}

// Nice returns this process's nice value.
func Nice() int {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // reading one's own cannot fail
	return 20 - priority                                  // the system call counts down from 40
}

// ShedLimits frees a daemon from the soft limits of the step that happened to start it.
func ShedLimits() {
	for _, resource := range [...]int{unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_DATA, unix.RLIMIT_AS, unix.RLIMIT_NPROC} {
		setSoftLimit(resource, unix.RLIM_INFINITY)
	}
}

// Exec replaces this process with a program, which gets the limits and timers that this one was started with.
func (s *Supervisor) Exec(path string, args, env []string) error {
	runtime.LockOSThread() // first, since it may start a thread
	setSoftLimit(unix.RLIMIT_NOFILE, s.openFiles.Soft)
	setSoftLimit(unix.RLIMIT_NPROC, s.processes.Soft)
	if slack := s.timerSlack.Load(); slack != 0 {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // it was set before
	}
	return syscall.Exec(path, args, env)
}

// callerOpenFiles recovers the limit that Go raised before main. The syscall package keeps it
// to itself, but puts it back before an exec, and so also before one that is bound to fail.
func callerOpenFiles() Limit {
	var original unix.Rlimit
	raised := ownLimit(unix.RLIMIT_NOFILE)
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
	var stat unix.Stat_t
	_ = unix.Stat("/proc/self/fd", &stat)
	open := int(stat.Size) // since Linux 6.2
	if open == 0 {
		entries, _ := os.ReadDir("/proc/self/fd")
		open = len(entries)
	}
	return min(wanted, int(ownLimit(unix.RLIMIT_NOFILE).Cur)-open)
}

// RoomForProcesses tells how many more the user may start under a child's limits, but looks no further than wanted.
func (s *Supervisor) RoomForProcesses(limits []Limit, wanted int) int {
	limit := s.processes.Soft
	if at := slices.IndexFunc(limits, func(l Limit) bool { return l.Resource == unix.RLIMIT_NPROC }); at >= 0 {
		limit = min(limits[at].Soft, ownLimit(unix.RLIMIT_NPROC).Max)
	}
	return roomForProcesses(limit, wanted)
}

// roomForProcesses counts the user's threads only if the machine's would not fit.
func roomForProcesses(limit uint64, wanted int) int {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	if uint64(machine.Procs)+uint64(wanted) <= limit || unix.Getuid() == 0 {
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
