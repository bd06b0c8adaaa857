package probe

// This file reads /proc. A process can end at any moment, so what cannot be read counts as empty.

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/process"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func threadPath(pid, tid int, name string) string {
	return procPath(pid, "task/"+strconv.Itoa(tid)+"/"+name)
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// readEnvironment spares the system calls that os.ReadFile spends on sizes and polling, and reuses a buffer.
func readEnvironment(pid int, buffer []byte) []byte {
	fd, err := unix.Open(procPath(pid, "environ"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for buffer = buffer[:0]; ; {
		buffer = slices.Grow(buffer, max(len(buffer), 16<<10))
		size, _ := unix.Read(fd, buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+max(size, 0)]
		if len(buffer) < cap(buffer) {
			return buffer
		}
	}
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
func threadIDs(s *process.Stat) []int {
	ids := []int{s.PID}
	if s.Threads <= 1 {
		return ids
	}
	entries, _ := os.ReadDir(procPath(s.PID, "task"))
	for _, entry := range entries {
		if id, _ := strconv.Atoi(entry.Name()); id != s.PID {
			ids = append(ids, id)
		}
	}
	return ids
}

func threadState(pid, tid int) State {
	thread, _ := process.ReadStat(threadPath(pid, tid, "stat"))
	return stateOf(thread.State)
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
		found, alive := process.ReadStat(procPath(pid, "stat"))
		return alive && stateOf(found.State) != Stopped
	})
}
