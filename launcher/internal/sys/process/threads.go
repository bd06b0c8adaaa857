package process

// This file keeps glaunch alive when tasks use up the user's processes. Go's runtime crashes if it cannot start a thread.

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// FewProcesses tells whether the tasks could reach the limit within a short step.
func (s *Supervisor) FewProcesses() bool {
	const few = 2048
	return ownLimit(unix.RLIMIT_NPROC).Max < few
}

// ReserveThreads has the runtime start a thread for each processor that it may get, and for so many calls that block, and keep them for later.
// It does so once, and only if the limit of this process is no higher than that of the tasks, since otherwise they leave it room.
func (s *Supervisor) ReserveThreads(blocking int) {
	s.threads.Do(func() {
		count := min(runtime.NumCPU(), UsefulProcessors) + blocking
		limit := ownLimit(unix.RLIMIT_NPROC).Max
		if unix.Geteuid() == 0 || limit == unix.RLIM_INFINITY || limit > s.processes.Soft+uint64(count) {
			return
		}
		count = min(count, roomForProcesses(limit, 2*count)/2)
		var started, released sync.WaitGroup
		started.Add(count)
		released.Add(1)
		for range count {
			go func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				started.Done()
				released.Wait()
			}()
		}
		started.Wait()
		released.Done()
	})
}
