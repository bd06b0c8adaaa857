package probe

// This file reads /proc. A process can end at any moment, so what cannot be read counts as empty.

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
)

const clockTick = 10 * time.Millisecond // USER_HZ, which is the same on every architecture

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func threadPath(pid, tid int, name string) string {
	return procPath(pid, "task/"+strconv.Itoa(tid)+"/"+name)
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// stat is what /proc/PID/stat tells of a process, or of a thread.
type stat struct {
	pid, parent int
	name        string
	state       State
	cpuTime     time.Duration // with the children that it has waited for
	threads     int
	birth       int64
	memoryKB    int64
}

// readStat takes three system calls where os.ReadFile takes eight, which is most of the cost of watching.
func readStat(pid int, path string) (found stat, alive bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return found, false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	size, _ := unix.Read(fd, buffer[:])
	return parseStat(pid, buffer[:max(size, 0)])
}

func parseStat(pid int, line []byte) (found stat, alive bool) {
	const parent, userTime, threads, birth, resident = 1, 11, 17, 19, 21 // fields after the name
	opening, closing := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	fields := bytes.Fields(line[closing+1:])
	if opening < 0 || closing < opening || len(fields) <= resident {
		return found, false
	}
	number := func(field int) int64 {
		value, _ := strconv.ParseInt(string(fields[field]), 10, 64)
		return value
	}
	return stat{
		pid: pid, parent: int(number(parent)), name: string(line[opening+1 : closing]), state: stateOf(fields[0][0]),
		cpuTime: time.Duration(number(userTime)+number(userTime+1)+number(userTime+2)+number(userTime+3)) * clockTick,
		threads: int(number(threads)), birth: number(birth), memoryKB: number(resident) * int64(os.Getpagesize()>>10),
	}, true
}

func stateOf(letter byte) State {
	switch letter {
	case 'R':
		return Running
	case 'D':
		return DiskWait
	case 'T', 't':
		return Stopped
	}
	return Sleeping
}

// threadIDs lists the main thread first.
func (s *stat) threadIDs() []int {
	ids := []int{s.pid}
	if s.threads <= 1 {
		return ids
	}
	folder, err := os.Open(procPath(s.pid, "task"))
	if err != nil {
		return ids
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if id, _ := strconv.Atoi(name); id != s.pid {
			ids = append(ids, id)
		}
	}
	return ids
}

func threadState(pid, tid int) State {
	thread, _ := readStat(tid, threadPath(pid, tid, "stat"))
	return thread.state
}

// affinityOf goes past the 1,024 CPUs of unix.CPUSet.
func affinityOf(tid int) idset.Set {
	var words [128]uint64
	size, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, uintptr(tid), unsafe.Sizeof(words), uintptr(unsafe.Pointer(&words)))
	if errno != 0 {
		return idset.Set{}
	}
	return idset.FromWords(slices.Clone(words[:size/8]))
}

// variable finds a name in the contents of /proc/PID/environ.
func variable(environ []byte, name string) string {
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if len(entry) > len(name) && entry[len(name)] == '=' && string(entry[:len(name)]) == name {
			return string(entry[len(name)+1:])
		}
	}
	return ""
}

// AllStopped tells whether there are processes, and a signal has stopped each of them.
func AllStopped(pids []int) bool {
	return len(pids) > 0 && !slices.ContainsFunc(pids, func(pid int) bool {
		found, alive := readStat(pid, procPath(pid, "stat"))
		return alive && found.state != Stopped
	})
}
