package probe

// This file finds the workers inside a task: the processes that do its work, below launchers, containers and scripts,
// and beside helpers such as loggers.

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"glaunch/launcher/internal/sys/process"
)

// Worker is a process that its task has started with a RANK of its own, as torchrun does.
type Worker struct {
	Task, Rank, PID int
}

// Workers lists those below a step's tasks on this node.
func Workers(tracker process.Tracker, tasks []int) (found []Worker) {
	processes, _ := process.ScanBelow(tasks, tracker.Tracks) // without /proc there is nothing to see
	for _, task := range gather(processes) {
		for _, worker := range task.workers() {
			found = append(found, Worker{task.task, worker.rank, worker.members[0].PID})
		}
	}
	return found
}

// workers returns a family for each RANK that the task has given out, by rising RANK.
func (f *family) workers() (found []family) {
	if len(f.members) == 1 {
		return nil
	}
	// With --torch, a task and its only worker have the same RANK. Only the worker has torchrun's own variable.
	type identity struct{ rank, run string }
	identities := make(map[int]identity, len(f.members))
	var environ []byte
	for _, member := range f.members {
		environ = readEnvironment(member.PID, environ)
		identities[member.PID] = identity{variable(environ, "RANK"), variable(environ, "TORCHELASTIC_RUN_ID")}
	}
	launchers := map[int]bool{}
	for _, member := range f.members {
		own := identities[member.PID]
		if parents, inTask := identities[member.Parent]; inTask && own.rank != "" && own != parents {
			launchers[member.Parent] = true
		}
	}
	for _, member := range f.members {
		rank, err := strconv.Atoi(identities[member.PID].rank)
		if err != nil || rank < 0 || !launchers[member.Parent] {
			continue
		}
		worker := *f
		worker.rank, worker.members = rank, f.subtree(member)
		if !slices.ContainsFunc(worker.members, func(below process.Stat) bool { return launchers[below.PID] }) {
			found = append(found, worker)
		}
	}
	// Of `export RANK=3; app | tee log`, the larger one is the worker.
	slices.SortStableFunc(found, func(a, b family) int {
		return cmp.Or(a.rank-b.rank, compareLikelihood(a.programs()[0], b.programs()[0]))
	})
	return slices.CompactFunc(found, func(a, b family) bool { return a.rank == b.rank })
}

func (f *family) children(parent int) []process.Stat {
	return slices.DeleteFunc(slices.Clone(f.members), func(member process.Stat) bool { return member.Parent != parent })
}

func (f *family) subtree(root process.Stat) []process.Stat {
	tree := []process.Stat{root}
	for index := 0; index < len(tree) && len(tree) <= len(f.members); index++ {
		tree = append(tree, f.children(tree[index].PID)...)
	}
	return tree
}

// program is a process whose stack may be worth taking.
type program struct {
	process.Stat
	role     string
	standing standing
}

// standing is how likely a process is to do a rank's work, from the most likely down.
type standing int

const (
	launched   standing = iota // one of several alike programs that a launcher has started
	foreground                 // the task, or what its wrappers run
	background                 // started by a script with &
	forked                     // a copy of its parent: a pool's worker, or a data loader
	assistant                  // any other child of a program, such as a logger
	utility                    // tee, sleep and the like
)

// programs lists the family's processes but for wrappers, with the likeliest worker first.
func (f *family) programs() []program {
	found := f.unwrap(f.members[0])
	for _, parent := range found {
		var children []program
		for _, child := range f.children(parent.PID) {
			children = append(children, f.unwrap(child)...)
		}
		for _, child := range children {
			alike := slices.ContainsFunc(children, func(other program) bool { return other.role == child.role && other.PID != child.PID })
			switch {
			case child.standing == utility:
			case commandLine(child.PID) == commandLine(parent.PID):
				child.standing = forked
			case alike:
				child.standing = launched
			default:
				child.standing = assistant
			}
			child.role = parent.role + "/" + child.role
			found = append(found, child)
		}
	}
	slices.SortStableFunc(found, compareLikelihood)
	return slices.Concat(found[:1], slices.DeleteFunc(found[1:], func(p program) bool { return p.standing == utility }))
}

// unwrap returns the process itself, or what it runs if it is a wrapper.
func (f *family) unwrap(root process.Stat) (found []program) {
	if children := f.children(root.PID); isWrapper(root, children) {
		for _, child := range children {
			found = append(found, f.unwrap(child)...)
		}
		return found
	}
	own := program{root, roleOf(root), foreground}
	if slices.Contains([]string{"sleep", "tee", "cat", "tail", "grep", "sed", "awk", "ts", "squashfuse", "squashfuse_ll", "fuse-overlayfs", "fuse2fs"}, root.Name) {
		own.standing = utility
	} else if root.PID != f.members[0].PID && ignoresInterrupts(root.PID) {
		own.standing = background
	}
	return []program{own}
}

// compareLikelihood lets a much larger process of a script go first, since `app & wait` is as common as `monitor &`.
func compareLikelihood(a, b program) int {
	ofScript := func(p program) bool { return p.standing == foreground || p.standing == background }
	if ofScript(a) && ofScript(b) && 2*max(a.ResidentKB, b.ResidentKB) > 3*min(a.ResidentKB, b.ResidentKB) {
		return cmp.Compare(b.ResidentKB, a.ResidentKB)
	}
	return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.CPUTime, a.CPUTime))
}

// isWrapper tells a process that only looks after other programs from one that has started helpers for its own work.
func isWrapper(parent process.Stat, children []process.Stat) bool {
	if len(children) == 0 {
		return false
	}
	switch executableName(parent.PID) {
	case "sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "busybox", "time", "timeout", "starter", "starter-suid": // the last two are Apptainer's
		return true
	}
	return readText(procPath(parent.PID, "wchan")) == "do_wait" || slices.ContainsFunc(children, func(child process.Stat) bool {
		inContainer := mountNamespace(child.PID) != mountNamespace(parent.PID) && mountNamespace(child.PID) != ""
		return inContainer || child.CPUTime > parent.CPUTime && child.ResidentKB > 2*parent.ResidentKB && commandLine(child.PID) != commandLine(parent.PID)
	})
}

// roleOf is the same for the processes of all ranks that run the same code. For Python, only the arguments tell that.
func roleOf(member process.Stat) string {
	if !strings.HasPrefix(member.Name, "python") {
		return member.Name
	}
	words := strings.Split(commandLine(member.PID), "\x00")
	script := words[max(0, slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })+1)]
	return strings.Join(strings.FieldsFunc(script[:min(len(script), 100)], unicode.IsDigit), "")
}

// ignoresInterrupts is how a script marks what it starts in the background.
func ignoresInterrupts(pid int) bool {
	const interrupt = 1 << 1
	_, rest, _ := strings.Cut(readText(procPath(pid, "status")), "\nSigIgn:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	return hex(mask)&interrupt != 0
}

func commandLine(pid int) string { return readText(procPath(pid, "cmdline")) }

func mountNamespace(pid int) string {
	name, _ := os.Readlink(procPath(pid, "ns/mnt"))
	return name
}

func executableName(pid int) string {
	path, _ := os.Readlink(procPath(pid, "exe"))
	return strings.TrimSuffix(baseName(path), deletedSuffix)
}
