package process

// This file reads /proc/PID/stat, and the kernel's tables of labelled numbers.

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const clockTick = 10 * time.Millisecond // USER_HZ, which is the same on every architecture

// Stat is what the kernel tells of a process, or of a thread.
type Stat struct {
	PID, Parent int
	Name        string
	State       byte          // as ps shows it
	CPUTime     time.Duration // with the children that it has waited for
	Threads     int
	ResidentKB  int64
	Born        time.Duration // after the boot, which tells it from a later process with the same id

	group int
}

// ReadStat reads a stat file in three system calls, where os.ReadFile takes ten. They are most of a scan's cost.
func ReadStat(path string) (found Stat, alive bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return found, false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	size, _ := unix.Read(fd, buffer[:])
	return parseStat(buffer[:max(size, 0)])
}

func parseStat(line []byte) (found Stat, alive bool) {
	const state, parent, group, userTime, threads, birth, resident = 0, 1, 2, 11, 17, 19, 21 // fields after the name
	pid, rest, _ := bytes.Cut(line, []byte(" ("))
	closing := bytes.LastIndexByte(rest, ')')
	fields := bytes.Fields(rest[closing+1:])
	if closing < 0 || len(fields) <= resident {
		return found, false
	}
	number := func(digits []byte) int {
		value, _ := strconv.Atoi(string(digits))
		return value
	}
	found = Stat{
		PID: number(pid), Parent: number(fields[parent]), Name: string(rest[:closing]), State: fields[state][0], Threads: number(fields[threads]),
		ResidentKB: int64(number(fields[resident]) * (os.Getpagesize() >> 10)), Born: time.Duration(number(fields[birth])) * clockTick, group: number(fields[group]),
	}
	for _, ticks := range fields[userTime : userTime+4] {
		found.CPUTime += time.Duration(number(ticks)) * clockTick
	}
	// A process shows as a zombie once its first thread has ended, while others may run on.
	return found, found.State != 'Z' && found.State != 'X' || found.Threads > 1
}

// PeakKB is the most memory that a process has had resident since it loaded its program.
func PeakKB(pid int) int64 {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return NumberAfter("VmHWM:", table)
}

// Catches reports whether a process has a handler for a signal.
func Catches(pid int, number syscall.Signal) bool {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(table), "\nSigCgt:\t")
	line, _, _ := strings.Cut(rest, "\n")
	mask, _ := strconv.ParseUint(line, 16, 64)
	return mask>>(number-1)&1 != 0
}

// NumberAfter reads the line of a kernel's table that begins with label.
func NumberAfter(label string, table []byte) int64 {
	_, rest, _ := strings.Cut("\n"+string(table), "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
	return number
}
