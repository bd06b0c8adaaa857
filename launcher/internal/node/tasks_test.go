package node_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	. "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/plugins/memory"
	"glaunch/launcher/internal/plugins/prolog"
	"glaunch/launcher/internal/plugins/timelimit"
	. "glaunch/launcher/internal/protocol"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/taskenv"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

// run is a step of shell scripts on one node.
type run struct {
	t       *testing.T
	step    *Step
	part    Part
	host    Host
	plugin  Plugin
	handle  Handle
	reports chan Event
	output  strings.Builder
}

func newRun(t *testing.T, tasks int, script string) *run {
	all := Stream{Route: streams.Route{Rank: streams.EveryRank}}
	r := &run{t: t, reports: make(chan Event, 1000), host: Host{Rehearsed: true}, part: Part{Plan: engine.NodePlan{Holding: engine.Holding{Node: "n1"}}}}
	for rank := range tasks {
		r.part.Plan.Tasks = append(r.part.Plan.Tasks, engine.Task{Rank: rank})
	}
	r.step = &Step{
		Key: process.NewStepKey(), Layout: LayoutOf(&engine.Plan{Tasks: tasks, Nodes: []engine.NodePlan{r.part.Plan}}),
		KillWait: time.Minute, Framing: streams.WholeLines,
		Programs: []Program{{
			Component: taskenv.Component{Env: []string{"PATH=" + os.Getenv("PATH")}}, Command: []string{"bash", "-c", script},
			Dir: t.TempDir(), Input: all, Output: all, Error: all,
		}},
	}
	return r
}

func (r *run) prepare() error {
	local := Local{Runner: NewRunner(supervisor(), r.host, []Plugin{memory.Node(&r.host), timelimit.Node(), prolog.Node(), r.plugin}), Job: engine.Allocation{Nodes: []engine.Node{{Machine: &topology.Machine{}}}}}
	handles, err := local.Prepare(r.t.Context(), r.step, []Part{r.part}, func(_ int, news Event) {
		news.Data = append([]byte(nil), news.Data...)
		r.reports <- news
	})
	if err == nil {
		r.handle = handles[0]
	}
	return err
}

func (r *run) start(early ...Request) *run {
	if err := r.prepare(); err != nil {
		r.t.Fatal(err)
	}
	for _, order := range append(early, Request{Kind: Start}) {
		r.handle.Send(order)
	}
	return r
}

// until returns the reports other than output, up to the first of a kind.
func (r *run) until(kind EventKind) (seen []Event) {
	for {
		news := <-r.reports
		if r.output.Write(news.Data); news.Kind != Output {
			seen = append(seen, news)
		}
		if news.Kind == kind {
			return seen
		}
	}
}

func exitsOf(reports []Event) (statuses []int) {
	for _, news := range reports {
		if news.Kind == Exited {
			statuses = append(statuses, process.ShellStatus(news.Exit.Status))
		}
	}
	return statuses
}

func TestASignalBeforeTheStartReachesEveryTask(t *testing.T) {
	for _, order := range []Signal{UserSignal(unix.SIGUSR1), LauncherSignal(unix.SIGHUP, nil), JobSignal(unix.SIGUSR2, FromAgent), JobSignal(unix.SIGTERM, FromAgent)} {
		got := exitsOf(newRun(t, 2, "exec sleep 100").start(order.Request()).until(Ended))
		if want := 128 + int(order.Number); len(got) != 2 || got[0] != want || got[1] != want {
			t.Errorf("%+v gave %v", order, got)
		}
	}
}

func TestACalledOffStepStartsNothing(t *testing.T) {
	if got := newRun(t, 1, "echo ran").start(Killing().Request()).until(Ended); len(got) != 1 {
		t.Errorf("%+v", got)
	}
}

func TestInputLabelsAndHooks(t *testing.T) {
	r := newRun(t, 1, "cat; echo $SLURM_GTIDS $SLURMD_NODENAME")
	r.step.Programs[0].Label = true
	r.step.Plugins = []PluginMessage{Pack("prolog", &struct{ Prologs, Epilogs [][2]string }{[][2]string{{}}, [][2]string{{"/bin/false"}}})}
	r.start().handle.Send(Request{Kind: Input, Data: []byte("fed\n")})
	r.handle.Send(Request{Kind: Input})
	if got := r.until(Ended); r.output.String() != "0: fed\n0: 0 n1\n" || !strings.Contains(got[0].Error.Text, "epilog of task 0 failed: status 1") {
		t.Errorf("%q, %+v", &r.output, got)
	}
}

func TestATerminalHasItsSize(t *testing.T) {
	r := newRun(t, 1, "stty size; read; stty size")
	r.step.Terminal, r.step.Framing = &WindowSize{Rows: 10, Columns: 20}, streams.AtOnce
	r.start().until(Output)
	r.handle.Send(Request{Kind: ResizeWindow, Size: WindowSize{Rows: 30, Columns: 40}})
	r.handle.Send(Request{Kind: Input, Data: []byte("\n")})
	if r.until(Ended); strings.Join(strings.Fields(r.output.String()), " ") != "10 20 30 40" {
		t.Errorf("%q", &r.output)
	}
}

func TestTheNodesFilesFollowTheCaller(t *testing.T) {
	r := newRun(t, 2, "head -c $((SLURM_PROCID * 5000)) /dev/zero")
	program := &r.step.Programs[0]
	program.Output.File, r.step.Umask, r.step.MaxFileBytes = streams.ParsePattern("logs/%N.%t"), 0o077, 1000
	var reasons string
	for _, news := range r.start().until(Ended) {
		reasons += fmt.Sprint(news.Error.Err())
	}
	if info, err := os.Stat(program.Dir + "/logs/n1.0"); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(reasons, "ulimit -f") {
		t.Error(info, err, reasons)
	}
}

func TestTheTimeLimitEndsTheTasks(t *testing.T) {
	r := newRun(t, 1, "sleep 100; true")
	r.step.Plugins = []PluginMessage{Pack("timelimit", new(50*time.Millisecond))}
	if got := r.start().until(Ended); got[0].Message.Plugin != "timelimit" || exitsOf(got)[0] != 143 {
		t.Errorf("%+v", got)
	}
}

func TestTheRankThatOutgrowsTheStepsMemoryIsKilled(t *testing.T) {
	r := newRun(t, 2, `((SLURM_PROCID)) && { (head -c 80M /dev/zero; sleep 100) | { tail; kill 0; }; }; read`)
	r.host.Site, r.part.Plan.MemoryLimitMB = &slurm.Site{OverMemoryKill: true}, 40
	if got := r.start().until(Exited); got[0].Exit.Rank != 1 || !got[0].Exit.OutOfMemory {
		t.Errorf("%+v", got)
	}
	r.handle.Send(Request{Kind: Input, Data: []byte("\n")})
	if got := r.until(Exited); got[len(got)-1].Exit.OutOfMemory || got[len(got)-1].Exit.Status != 0 {
		t.Errorf("its neighbour: %+v", got)
	}
	r.until(Ended)
}

func TestAStepThatCannotFitTheDescriptorsIsRefused(t *testing.T) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	supervisor()
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 100, Max: limit.Max})
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &limit) }()
	if err := newRun(t, 60, "true").prepare(); !errors.Is(err, syscall.EMFILE) || !strings.Contains(err.Error(), "ulimit -Hn") {
		t.Error(err)
	}
}

func TestATaskThatHangsInItsExecCanBeKilled(t *testing.T) {
	r := newRun(t, 1, "")
	path := r.step.Programs[0].Dir + "/slow"
	r.step.Programs[0].Command = []string{path}
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	lease, _ := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	defer unix.Close(lease)
	if _, err := unix.FcntlInt(uintptr(lease), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Fatal(err)
	}
	r.start()
	for kind := unix.F_WRLCK; kind == unix.F_WRLCK; time.Sleep(time.Millisecond) {
		kind, _ = unix.FcntlInt(uintptr(lease), unix.F_GETLEASE, 0)
	}
	r.handle.Send(Killing().Request())
	if got := exitsOf(r.until(Ended)); len(got) != 1 || got[0] != 137 {
		t.Error(got)
	}
}

func TestAStepThatWaitsForAFIFOCanBeEnded(t *testing.T) {
	for _, order := range []Signal{Killing(), Termination()} {
		for _, stream := range []func(*Program) *Stream{func(p *Program) *Stream { return &p.Input }, func(p *Program) *Stream { return &p.Output }} {
			r := newRun(t, 1, "true")
			program := &r.step.Programs[0]
			if err := unix.Mkfifo(program.Dir+"/fifo.0", 0o600); err != nil {
				t.Fatal(err)
			}
			stream(program).File = streams.ParsePattern("fifo.%t")
			r.start().handle.Send(order.Request())
			if got := r.until(Ended)[0]; got.Status != 128+int(order.Number) || !strings.Contains(got.Error.Text, "fifo.0") {
				t.Errorf("%+v", got)
			}
		}
	}
}

func TestAPluginSeesTheWholeLifeOfATask(t *testing.T) {
	r := newRun(t, 1, "echo $ADDED; read")
	r.step.Programs[0].Output.Rank, r.step.Programs[0].Error.Rank = streams.NoRank, streams.NoRank
	seen := make(chan string, 10)
	r.plugin = Plugin{Name: "test", Prepare: func(tasks *Tasks) (*Hooks, error) {
		return &Hooks{
			BeforeFork: func(fork *Fork) error { fork.Variables = append(fork.Variables, "ADDED=discarded"); return nil },
			OnOutput:   func(_, _ int, data []byte) { seen <- string(data) },
			OnMessage:  func(PluginMessage) { seen <- "message" },
			OnExit:     func(_ *Fork, exit *TaskExit) { exit.PeakMemoryKB = 7 },
			OnEnd:      func() { tasks.Tell("test", new("bye")) },
		}, nil
	}}
	r.start()
	output := <-seen
	r.handle.Send(Request{Kind: ToPlugin, Message: PluginMessage{Plugin: "test"}})
	r.handle.Send(Request{Kind: Input})
	if got := r.until(Ended); output != "discarded\n" || <-seen != "message" || len(got) != 3 || got[0].Exit.PeakMemoryKB != 7 || got[1].Message.Plugin != "test" {
		t.Errorf("%q, then %+v", output, got)
	}
	r.plugin.Prepare = func(*Tasks) (*Hooks, error) { return nil, Errorf(ErrUnavailable, "its GPU has gone") }
	if err := r.prepare(); !errors.Is(err, ErrUnavailable) || err.Error() != "n1: its GPU has gone" {
		t.Error(err)
	}
}
