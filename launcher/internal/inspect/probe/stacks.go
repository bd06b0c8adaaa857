package probe

// This file takes the stacks of a node's ranks, side by side and within a time limit.

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// The tools share the job's CPUs and memory with ranks that may be spinning.
const toolsAtOnce, largeCoresAtOnce = 8, 2

// tracer is one request's tools and time.
type tracer struct {
	supervisor          *process.Supervisor
	deadline            time.Time
	askerLeft           func() bool
	allThreads          bool
	euStack, gdb, pySpy string // empty if missing
	largeCores          chan struct{}

	mutex  sync.Mutex
	notes  []string
	ranks  []Rank
	closed bool // the reply was sent, so later results are dropped
}

func takeStacks(supervisor *process.Supervisor, request Request, families []family, ranks []Rank, askerLeft func() bool) (notes []string) {
	if len(families) == 0 {
		return nil
	}
	// A tool in the job's own environment, as in a Python venv, may be on the tasks' PATH alone.
	path := variable(readEnvironment(families[0].members[0].PID, nil), "PATH")
	t := &tracer{
		supervisor: supervisor, deadline: time.Now().Add(request.StackLimit), allThreads: request.AllThreads, ranks: ranks, askerLeft: askerLeft,
		euStack: findTool("eu-stack", path), gdb: findTool("gdb", path), pySpy: findTool("py-spy", path), largeCores: make(chan struct{}, largeCoresAtOnce),
	}
	for index := range ranks {
		ranks[index].Programs = []Program{{Stacks: []Stack{{Kernel: ranks[index].State.String(), Late: true}}}}
	}
	done := make(chan struct{})
	go func() {
		t.traceAll(families)
		close(done)
	}()
	select { // reading a process that is stuck in the kernel can block
	case <-done:
	case <-time.After(time.Until(t.deadline) + 200*time.Millisecond):
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.closed = true
	return slices.Clone(t.notes)
}

func findTool(name, tasksPath string) string {
	for folder := range strings.SplitSeq(tasksPath+":"+os.Getenv("PATH"), ":") {
		if path, err := exec.LookPath(folder + "/" + name); err == nil && strings.HasPrefix(folder, "/") {
			return path
		}
	}
	return ""
}

// traceAll begins with each rank's likeliest workers. Once some are seen to communicate, the others are only helpers.
func (t *tracer) traceAll(families []family) {
	programs := make([][]program, len(families))
	slots := make(chan struct{}, toolsAtOnce)
	var tracing sync.WaitGroup
	traceWhere := func(rank int, wanted func(role string) bool) {
		for _, process := range programs[rank] {
			if wanted(process.role) {
				tracing.Go(func() {
					slots <- struct{}{}
					t.trace(rank, process)
					<-slots
				})
			}
		}
	}
	for rank := range families {
		tracing.Go(func() {
			programs[rank] = families[rank].programs()
			t.list(rank, programs[rank])
			traceWhere(rank, func(role string) bool { return role == programs[rank][0].role })
		})
	}
	tracing.Wait()
	communicating := t.communicatingRoles()
	for rank := range families {
		traceWhere(rank, func(role string) bool {
			return role != programs[rank][0].role && (len(communicating) == 0 || communicating[role])
		})
	}
	tracing.Wait()
}

// update changes the reply, unless that has been sent.
func (t *tracer) update(change func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.closed {
		change()
	}
}

func (t *tracer) list(rank int, programs []program) {
	t.update(func() {
		untraced := t.ranks[rank].Programs[0].Stacks
		t.ranks[rank].Programs = nil
		for _, p := range programs {
			t.ranks[rank].Programs = append(t.ranks[rank].Programs, Program{Name: p.Name, PID: p.PID, Role: p.role, Forked: p.standing == forked})
		}
		t.ranks[rank].Programs[0].Stacks = untraced
	})
}

func (t *tracer) communicatingRoles() map[string]bool {
	roles := map[string]bool{}
	t.update(func() {
		for _, rank := range t.ranks {
			for _, program := range rank.Programs {
				if program.Communicates() {
					roles[program.Role] = true
				}
			}
		}
	})
	return roles
}

func (t *tracer) late() bool { return time.Now().After(t.deadline) || t.askerLeft() }

func (t *tracer) trace(rank int, target program) {
	ids := []int{target.PID}
	if t.allThreads {
		ids = threadIDs(&target.Stat)
	}
	stacks := make([]Stack, len(ids))
	for at, tid := range ids {
		stacks[at] = kernelsView(target.PID, tid)
	}
	keep := func() {
		programs := t.ranks[rank].Programs
		programs[slices.IndexFunc(programs, func(p Program) bool { return p.PID == target.PID })].Stacks = slices.Clone(stacks)
	}
	t.update(keep)
	if t.late() {
		return
	}
	frames := t.frames(target.PID, ids)
	for at, tid := range ids {
		stacks[at].Frames, stacks[at].Late = frames[tid], len(frames[tid]) == 0 && t.late()
	}
	t.update(keep)
}

func (t *tracer) note(text string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func (t *tracer) frames(pid int, ids []int) framesByThread {
	python := isPython(pid)
	if python && t.pySpy == "" {
		t.note("install py-spy (pip install py-spy) to see Python's own functions and lines")
	}
	python = python && t.pySpy != ""
	if !python && t.euStack == "" && t.gdb == "" {
		t.note("install eu-stack (the package elfutils) or gdb to see functions; without them only the kernel's view is shown")
		return nil
	}
	m, err := openMemory(pid)
	if err != nil {
		t.refused(err)
		return nil
	}
	defer m.file.Close()
	var threads []thread
	for _, tid := range ids {
		if t.late() { // nobody waits for the answer any more, so no further thread is stopped
			return nil
		}
		if copied, err := m.copyThread(tid); err == nil {
			threads = append(threads, copied)
		} else {
			t.refused(err)
		}
	}
	if len(threads) == 0 {
		return nil
	}
	found := t.nativeFrames(m, threads)
	if python {
		found = withPython(found, t.pythonFrames(m, threads))
	}
	return found
}

func (t *tracer) refused(err error) {
	if errors.Is(err, fs.ErrPermission) {
		t.note("the kernel refuses a look into some ranks, as it does under a debugger, for a setuid program, or where kernel.yama.ptrace_scope is above 1 " +
			"(above 0 for tasks that Slurm started outside a container), so only their states are shown")
	}
}

func isPython(pid int) bool {
	return strings.HasPrefix(executableName(pid), "python") || strings.Contains(readText(procPath(pid, "maps")), "/libpython")
}

// withPython puts Python's frames in place of the interpreter's, and keeps the call into MPI that they end in.
func withPython(native, python framesByThread) framesByThread {
	for tid, frames := range native {
		if len(python[tid]) == 0 {
			python[tid] = frames
		} else if at := slices.IndexFunc(frames, Frame.Communicates); at >= 0 {
			python[tid] = append(python[tid], frames[at])
		}
	}
	return python
}

// Communicates tells whether the frame is a call of MPI's or a like library's, in which a rank waits for others.
func (f Frame) Communicates() bool {
	name := strings.ToLower(f.Function)
	isEntry := slices.ContainsFunc([]string{"mpi_", "pmpi_", "mpix_", "pmpix_", "nccl", "pnccl", "shmem_", "pshmem_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	// A user's own mpi_setup, or a function of a Fortran module mpi_tools, is not one.
	inLibrary := strings.HasPrefix(f.Module, "lib") || strings.HasPrefix(f.Function, "PMPI") || strings.HasPrefix(f.Function, "MPI_")
	inPyTorch := strings.HasPrefix(f.Function, "c10d::") && strings.Contains(f.Function, "::wait") || strings.HasPrefix(f.Function, "gloo::")
	return !f.Python && (isEntry && inLibrary || inPyTorch || strings.HasPrefix(f.Module, "libmpi"))
}
