package probe

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/process"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip("needs", program)
	}
	return path
}

// onlyTools leaves the named tools on PATH, beside those that the tests' scripts use.
func onlyTools(t *testing.T, names ...string) (folder string) {
	folder = t.TempDir()
	for _, name := range append(names, "sleep", "cat", "sh") {
		if err := os.Symlink(need(t, name), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder)
	return folder
}

func waiter(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "waiter")
	command := process.Command{Path: need(t, "cc"), Args: []string{"cc", "-g", "-pthread", "-o", path, "testdata/waiter.c"}, Env: os.Environ()}
	if _, err := supervisor().Output(command, time.Minute); err != nil {
		t.Fatal(err)
	}
	return path
}

// task is rank 0 of a step of its own, which has printed its first line.
type task struct {
	key    process.StepKey
	pid    int
	output *bufio.Reader
}

func start(t *testing.T, script string, env ...string) task {
	reader, writer, _ := os.Pipe()
	started := task{key: process.NewStepKey(), output: bufio.NewReader(reader)}
	var err error
	started.pid, err = supervisor().Start(process.Command{
		Path: "/bin/bash", Args: []string{"bash", "-c", script}, Env: append(env, "PATH="+os.Getenv("PATH")),
		Files: []int{0, int(writer.Fd()), 2}, Tag: started.key.Tag(0),
	}, func(process.Exit) {})
	_ = writer.Close()
	t.Cleanup(func() { _, _ = process.Tracker{Key: started.key}.KillAll(), reader.Close() })
	if line, _ := started.output.ReadString('\n'); err != nil || line != "ready\n" {
		t.Fatalf("%q, %v", line, err)
	}
	return started
}

// await asks until the rank looks as wanted, since a task goes on for a moment after it has said that it is ready.
func (k task) await(t *testing.T, request Request, wanted func(Rank) bool) (reply Reply) {
	t.Helper()
	request.Steps = []process.StepKey{k.key}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if reply = Answer(supervisor(), request); len(reply.Ranks) == 1 && wanted(reply.Ranks[0]) {
			return reply
		}
	}
	t.Fatalf("got %+v", reply)
	return reply
}

func withStacks() Request { return Request{StackLimit: time.Minute} }

// calls tells whether a thread's stack has the functions in this order.
func calls(thread int, functions ...string) func(Rank) bool {
	return func(rank Rank) bool {
		if len(rank.Programs) == 0 || thread >= len(rank.Programs[0].Stacks) {
			return false
		}
		left := functions
		for _, frame := range rank.Programs[0].Stacks[thread].Frames {
			if len(left) > 0 && frame.Function == left[0] {
				left = left[1:]
			}
		}
		return len(left) == 0
	}
}

func TestARankIncludesItsDescendants(t *testing.T) {
	task := start(t, waiter(t)+" sleep | cat; true", "SLURMD_NODENAME=n2", "CUDA_VISIBLE_DEVICES=3,GPU-ab")
	rank := task.await(t, Request{Node: "n2", Peaks: true}, func(rank Rank) bool { return rank.State == Sleeping }).Ranks[0]
	if rank.PID != task.pid || rank.Threads != 4 || rank.MemoryKB == 0 || rank.PeakMemoryKB == 0 || !rank.CPUs.Equal(affinityOf(0)) ||
		!slices.Equal(rank.GPUs, []GPU{{ID: "3"}, {ID: "GPU-ab"}}) {
		t.Errorf("got %+v", rank)
	}
	if reply := Answer(supervisor(), Request{Node: "n1", Steps: []process.StepKey{task.key}}); len(reply.Ranks) > 0 {
		t.Errorf("another node got %+v", reply)
	}
}

func TestEachToolFindsTheProgramUnderAWrapper(t *testing.T) {
	program := waiter(t)
	for _, tool := range []string{"eu-stack", "gdb"} {
		t.Run(tool, func(t *testing.T) {
			onlyTools(t, tool)
			rank := start(t, "sh -c '"+program+" spin; true' | cat; true").await(t, withStacks(), func(rank Rank) bool {
				return calls(0, "main", "spin_here")(rank) && !calls(0, "ready")(rank)
			}).Ranks[0]
			frames := rank.Programs[0].Stacks[0].Frames
			if rank.Programs[0].Name != "waiter" || !strings.HasPrefix(frames[len(frames)-1].Source, "waiter.c:") || threadState(rank.Programs[0].PID, rank.Programs[0].PID) == Stopped {
				t.Errorf("got %+v", rank)
			}
			start(t, program+" sleep; true").await(t, Request{StackLimit: time.Minute, AllThreads: true}, func(rank Rank) bool {
				return calls(0, "main", "sleep_here")(rank) && calls(1, "help_here")(rank)
			})
		})
	}
}

func TestAProgramThatWasRebuiltStillHasItsFunctions(t *testing.T) {
	need(t, "eu-stack")
	program := waiter(t)
	task := start(t, program+" spin")
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	task.await(t, withStacks(), calls(0, "main", "spin_here"))
}

func TestAProgramInAContainerHasItsFunctions(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	inside := t.TempDir()
	script := fmt.Sprintf("%s -m sh -c '%s -t tmpfs none %s && %s %s %[3]s && %[3]s/waiter spin'", need(t, "unshare"), need(t, "mount"), inside, need(t, "cp"), waiter(t))
	for _, tool := range []string{"eu-stack", "gdb"} {
		t.Run(tool, func(t *testing.T) {
			onlyTools(t, tool)
			start(t, script).await(t, withStacks(), calls(0, "main", "spin_here"))
		})
	}
}

func TestARankStuckInTheKernelIsReadWithoutStoppingIt(t *testing.T) {
	need(t, "eu-stack")
	start(t, waiter(t)+" stick").await(t, withStacks(), func(rank Rank) bool {
		return rank.State == DiskWait && !rank.Programs[0].Stacks[0].Late && len(rank.Programs[0].Stacks[0].Frames) > 0
	})
}

func TestASuspendedRankStaysSoAndGoesOnLater(t *testing.T) {
	need(t, "eu-stack")
	task := start(t, waiter(t)+" spin")
	is := func(state State) func(Rank) bool { return func(rank Rank) bool { return rank.State == state } }
	_ = unix.Kill(task.pid, unix.SIGSTOP)
	task.await(t, Request{}, is(Stopped))
	task.await(t, withStacks(), calls(0, "main"))
	task.await(t, Request{}, is(Stopped))
	_ = unix.Kill(task.pid, unix.SIGCONT)
	task.await(t, Request{}, is(Running))
}

func TestNoSignalIsLostWhileAThreadIsCopied(t *testing.T) {
	const realTimeSignal, signals = 34, 2000 // these are queued, so each one counts
	task := start(t, waiter(t)+" count")
	memory, err := openMemory(task.pid)
	if err != nil {
		t.Fatal(err)
	}
	for sent := 1; sent < signals; sent++ {
		if err = unix.Kill(task.pid, realTimeSignal); err == nil && sent%10 == 0 {
			_, err = memory.copyThread(task.pid)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	_ = unix.Kill(task.pid, realTimeSignal)
	defer time.AfterFunc(time.Minute, func() { supervisor().Signal(task.pid, unix.SIGKILL) }).Stop()
	if line, _ := task.output.ReadString('\n'); line != "all came\n" {
		t.Errorf("got %q", line)
	}
}

func TestWithoutToolsTheKernelTellsAndTheNoteSaysWhatToInstall(t *testing.T) {
	onlyTools(t)
	reply := start(t, "echo ready; sleep 100; true").await(t, withStacks(), func(rank Rank) bool {
		return rank.Programs[0].Name == "sleep" && strings.HasPrefix(rank.Programs[0].Stacks[0].Kernel, "sleeping in the system call clock_nanosleep")
	})
	if len(reply.Notes) != 1 || !strings.Contains(reply.Notes[0], "install eu-stack") {
		t.Errorf("got %q", reply.Notes)
	}
}

func TestAToolThatHangsCostsOnlyTheTimeLimit(t *testing.T) {
	program := waiter(t)
	if err := os.WriteFile(onlyTools(t)+"/eu-stack", []byte("#!/bin/sh\nexec sleep 1000\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	task := start(t, program+" spin")
	task.await(t, Request{StackLimit: 300 * time.Millisecond}, func(rank Rank) bool {
		return rank.Programs[0].Stacks[0].Late && rank.Programs[0].Stacks[0].Kernel == "running"
	})
	task.await(t, Request{}, func(rank Rank) bool { return rank.State == Running })
}

func TestPythonShowsItsOwnFunctions(t *testing.T) {
	script := need(t, "/usr/bin/python3") + ` -c '
import threading, time
def wait_here():
    print("ready", flush=True)
    time.sleep(100)
threading.Thread(target=time.sleep, args=[100]).start()
wait_here()'; true`
	pySpy := need(t, "py-spy")
	t.Run("in place", func(t *testing.T) { start(t, script).await(t, withStacks(), calls(0, "<module>", "wait_here")) })
	t.Run("from a core, as under Yama", func(t *testing.T) {
		refusing := "#!/bin/sh\ncase $* in *--pid*) exit 1 ;; esac\nexec " + pySpy + ` "$@"`
		if err := os.WriteFile(onlyTools(t)+"/py-spy", []byte(refusing), 0o755); err != nil {
			t.Fatal(err)
		}
		start(t, script).await(t, withStacks(), calls(0, "<module>", "wait_here"))
	})
}

func TestCrowdsAreCountedWithinEachAffinity(t *testing.T) {
	first, second := &RankProfile{}, &RankProfile{}
	found := crowds(map[string]busyThreads{
		"wide":  {idset.Range(0, 3), map[*RankProfile]int{first: 3}},
		"piled": {idset.Of(4), map[*RankProfile]int{second: 2}},
		"alone": {idset.Of(0), map[*RankProfile]int{first: 1}},
	})
	if crowd := found[second]; len(found) != 1 || crowd.Threads != 2 || crowd.CPUs.String() != "4" {
		t.Errorf("got %+v", found)
	}
}

func TestWorkersGoByTheirOwnRank(t *testing.T) {
	program := waiter(t)
	for name, c := range map[string]struct {
		script, inherited string
		want              []int
	}{
		"two workers":                 {"RANK=5 %[1]s sleep >/dev/null & RANK=4 %[1]s sleep & wait", "", []int{4, 5}},
		"one has the task's RANK":     {"RANK=1 %[1]s sleep >/dev/null & %[1]s sleep & wait", "0", []int{0, 1}},
		"a pipeline":                  {"export RANK=7; %[1]s sleep | cat; true", "", []int{7}},
		"a launcher below a wrapper":  {"RANK=9 sh -c 'RANK=2 %[1]s sleep; true'; true", "", []int{2}},
		"children that only inherit":  {"%[1]s sleep | cat; true", "3", nil},
		"a RANK that is not a number": {"RANK=high %[1]s sleep; true", "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			task := start(t, fmt.Sprintf(c.script, program), "RANK="+c.inherited)
			var got []int
			for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
				got = nil
				for _, worker := range Workers(process.Tracker{Key: task.key}, []int{os.Getpid()}) {
					if executableName(worker.PID) == "waiter" {
						got = append(got, worker.Rank)
					}
				}
				if slices.Equal(got, c.want) {
					return
				}
			}
			t.Errorf("got %v", got)
		})
	}
}

func TestABusyHelperInTheBackgroundComesSecond(t *testing.T) {
	helper := filepath.Join(t.TempDir(), "helper")
	start(t, fmt.Sprintf("cp %s %s; %[2]s spin >/dev/null & %[1]s stick; true", waiter(t), helper)).await(t, withStacks(), func(rank Rank) bool {
		return rank.CPUTime > 0 && rank.Programs[0].Name == "waiter" && rank.Programs[1].Name == "helper"
	})
}

func TestWritesAreSeenInFilesAndInBuffers(t *testing.T) {
	program := waiter(t)
	for mode, want := range map[string]string{"print": "line 2\n", "log": "", "write": ""} {
		task := start(t, "exec "+program+" "+mode)
		tracker := process.Tracker{Key: task.key}
		// change has the program write once, and waits until that has been seen.
		change := func() (printed []string) {
			task.await(t, Request{}, func(rank Rank) bool { return rank.State == Sleeping })
			before := ReadWrites(tracker)
			if wrote, _ := ReadWrites(tracker).Since(before); wrote {
				t.Errorf("%s: an idle program has written", mode)
			}
			_ = unix.Kill(task.pid, unix.SIGUSR1)
			task.await(t, Request{}, func(Rank) (wrote bool) {
				wrote, printed = ReadWrites(tracker).Since(before)
				return wrote
			})
			return printed
		}
		change()
		if got := strings.Join(change(), ""); got != want {
			t.Errorf("%s: got %q", mode, got)
		}
	}
}
