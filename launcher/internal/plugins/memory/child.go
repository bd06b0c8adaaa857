package memory

// This file tells that the kernel has killed a task's child for memory. A launcher such as torchrun then only exits with 1.

import (
	"bytes"
	"os"
	"strconv"

	"glaunch/launcher/internal/sys/process"
)

// lostChild lets a failed task claim a kill, unless a process of any step is larger than the task's largest ever was:
// the kernel would have taken that one. A task's peak includes the children that it has waited for.
func (s *watchedStep) lostChild(peakKB int64, largestLivingKB func() int64) bool {
	s.mutex.Lock()
	unexplained := s.control.Exclusive && s.killsBefore >= 0 && s.control.Kills() > max(s.claimed, s.killsBefore)
	s.mutex.Unlock()
	return unexplained && peakKB >= largestLivingKB() && s.claimKill()
}

// largestLivingKB leaves out other jobs, whose cgroups have limits of their own.
func largestLivingKB() (largest int64) {
	own, _ := os.ReadFile("/proc/self/cgroup")
	living, _ := process.Scan(func(process.StepKey, int) bool { return true })
	for _, member := range living {
		if theirs, _ := os.ReadFile("/proc/" + strconv.Itoa(member.PID) + "/cgroup"); bytes.Equal(own, theirs) {
			largest = max(largest, member.ResidentKB)
		}
	}
	return largest
}
