package process

// This file keeps this process's memory out of its children's accounts. The kernel starts a child's peak at
// that of its parent, so after one step with 200 MB of input, every later `true` would seem to have used as much.

import (
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	smallPeakKB = 24 << 10
	// peakGrowth is beyond the doubling between two garbage collections, which is normal.
	peakGrowth = 3
	// resetShare keeps the work to that part of the time in a process that stays large.
	resetShare = 100
)

type ownPeak struct {
	mutex  sync.Mutex
	leftKB int64 // by the last reset
	due    time.Time
}

// OwnPeakKB is at least the peak with which a child would start now.
func OwnPeakKB() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for bad arguments
	if usage.Maxrss <= smallPeakKB {
		return usage.Maxrss
	}
	return PeakKB(os.Getpid()) // the cheap figure may be our own parent's
}

// ShedPeak gives back unused memory, and has the kernel forget that it was ever used. It costs a small process one system call.
func (s *Supervisor) ShedPeak() {
	peak := OwnPeakKB()
	if peak <= smallPeakKB {
		return
	}
	p := &s.peak
	p.mutex.Lock()
	defer p.mutex.Unlock()
	began := time.Now()
	if peak < peakGrowth*p.leftKB && began.Before(p.due) {
		return
	}
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // if that fails, the figures are only too high
	p.leftKB, p.due = PeakKB(s.self), began.Add(resetShare*time.Since(began))
}
