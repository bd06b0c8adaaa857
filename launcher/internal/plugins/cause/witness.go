package cause

// This file turns what a node has kept of a task into evidence on it, or on each of its workers.

import (
	"cmp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// witness is a task or a worker that did not end well.
type witness struct {
	Rank, Task int
	Node       string
	Ending     ending
	Message    message
}

// ending is how and when a process ended.
type ending struct {
	At          time.Duration
	Status      syscall.WaitStatus
	Unknown     bool // its parent took the status first
	OutOfMemory bool
	Stopped     bool // glaunch, or the task's own launcher, had told it to end
	Aborted     bool // it called MPI_Abort
}

func (e ending) failed() bool { return e.Status != 0 || e.Unknown || e.OutOfMemory }

// signal sees through a script that passes its program's death on as a status.
func (e ending) signal() syscall.Signal {
	if status := process.ShellStatus(e.Status); status > 128 && status <= 128+int(syscall.SIGSYS) {
		return syscall.Signal(status - 128)
	}
	return 0
}

func (e ending) crashed() bool {
	return slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL}, e.signal())
}

func (e ending) killed() bool {
	return slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, e.signal())
}

// own tells whether the process failed by itself. The news of a crash comes late, after its core dump.
func (e ending) own() bool { return !e.Stopped || e.crashed() || e.OutOfMemory || e.Aborted }

func (e ending) String() string {
	switch {
	case e.OutOfMemory:
		return "out of memory"
	case e.Aborted:
		return "called MPI_Abort"
	case !e.own():
		return "printed an error, and had not exited when it was ended"
	case e.Unknown:
		return "ended with a status that only its parent knows"
	case e.Status.Signaled():
		return "killed by signal " + strconv.Itoa(int(e.Status.Signal())) + " (" + process.Describe(e.Status.Signal().String()) + ")"
	}
	return "exited with status " + strconv.Itoa(e.Status.ExitStatus())
}

// taskRecord is what a node keeps of one task.
type taskRecord struct {
	streams [2]tail // output, and error if that has a pipe of its own
	ending  ending
	workers map[int]*worker // by RANK
}

// witnesses speaks of the workers if they ended before the task did, since a launcher's status only repeats theirs.
func (t *taskRecord) witnesses(task int) (found []witness) {
	if !t.ending.failed() {
		return nil
	}
	for rank, w := range t.workers {
		if w.ended && w.ending.failed() && w.ending.At <= t.ending.At {
			found = append(found, witness{Rank: rank, Task: task, Ending: w.ending})
		}
	}
	if len(found) == 0 {
		return []witness{{Rank: task, Task: task, Ending: t.ending, Message: t.message(t.ending, func(int, line) bool { return true })}}
	}
	slices.SortFunc(found, func(a, b witness) int { return cmp.Or(cmp.Compare(a.Ending.At, b.Ending.At), a.Rank-b.Rank) })
	first := &found[0].Ending
	if first.Unknown && len(t.workers) == 1 { // a script passes its program's status on
		first.Status, first.Unknown = t.ending.Status, false
	}
	if t.ending.OutOfMemory {
		found[max(0, slices.IndexFunc(found, func(w witness) bool { return w.Ending.signal() == syscall.SIGKILL }))].Ending.OutOfMemory = true
	}
	for index := range found {
		w := &found[index]
		w.Ending.Stopped = w.Ending.Stopped || index > 0 && (w.Ending.killed() || w.Ending.Unknown) // a launcher ends the rest
		// Lines without a label are the first one's, up to its end. After that they are the launcher's.
		w.Message = t.message(w.Ending, func(label int, l line) bool {
			return label == w.Rank || label < 0 && index == 0 && l.at <= w.Ending.At+markGap
		})
	}
	return found
}

// message prefers standard error, unless the other stream has graver words. Only the gravest are still last words long after.
func (t *taskRecord) message(end ending, wanted func(label int, l line) bool) (best message) {
	for index := range t.streams {
		var lines []line
		for _, l := range t.streams[index].lines() {
			label, text := cutLabel(l.text)
			if wanted(label, l) {
				lines = append(lines, line{text, l.at})
			}
		}
		found := lastMessage(lines)
		if found.Severity >= best.Severity && (found.Severity == fatal || end.At-found.At <= recent) {
			best = found
		}
	}
	return best
}
