// Package process starts, watches and ends processes. It forks by itself, because a task
// needs its binding, limits and own pid in place before exec, and os/exec has no hook there.
package process

import (
	"syscall"
	"time"

	"glaunch/engine/idset"
)

// Self is the path by which a child runs this program, even after its file was replaced.
const Self = "/proc/self/exe"

// Command describes a process to start. It begins a session of its own, with default signal handling.
type Command struct {
	Path  string
	Args  []string // with the program's name first
	Env   []string
	Dir   string
	Files []int       // become descriptors 0, 1, 2, …; any may be Null
	Extra []Placement // further descriptors, by rising number; all others are closed

	PIDVariable   string    // if not empty, a variable that receives the process's own id
	CPUs          idset.Set // empty keeps the caller's affinity
	Memory        idset.Set // NUMA nodes; empty keeps the caller's policy
	PreferMemory  bool      // Memory is a preference, not a restriction
	Umask         *int
	Nice          *int
	Limits        []Limit
	Tag           Tag
	OOMScore      int            // above 0, makes it a likelier victim than this process when memory runs out
	Traceable     bool           // lets the other children of this process attach, where Yama allows only ancestors
	Terminal      bool           // descriptor 0 becomes the controlling terminal
	IgnoresHangup bool           // starts as under nohup
	Ignores       syscall.Signal // starts with this one ignored too, unless it is 0
	Outlives      bool           // is not killed when this process dies
	KeepsSession  bool           // stays in the caller's session and process group
}

// Null stands for /dev/null among a command's files.
const Null = -1

// Placement gives a child our descriptor FD under another number.
type Placement struct{ FD, Number int }

// Exit is how a process ended, with what it and its waited-for children used.
type Exit struct {
	Status       syscall.WaitStatus
	CPUTime      time.Duration
	SystemTime   time.Duration // the kernel's part of it
	PeakMemoryKB int64
}

// ShellStatus is the status as a shell reports it: the exit code, or 128 and the signal.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Describe capitalises Go's text for an errno or a signal, which gives the C library's text.
func Describe(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return string(text[0]-'a'+'A') + text[1:]
}
