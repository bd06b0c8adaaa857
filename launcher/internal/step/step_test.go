package step_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/plugins/prolog"
	"glaunch/launcher/internal/plugins/retries"
	"glaunch/launcher/internal/plugins/timelimit"
	"glaunch/launcher/internal/protocol"
	. "glaunch/launcher/internal/step"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

// rig is a step's ledger, nodes and caller. Nodes only note their orders; the test plays their reports.
type rig struct {
	*testing.T
	job     engine.Allocation
	site    slurm.Site
	signals chan protocol.Signal
	input   *os.File
	output  io.Writer
	busy    bool     // the step has to wait
	lost    []string // nodes that fail when they are asked
	refusal error
	plugins []Plugin
	ignored []syscall.Signal
	slow    time.Duration // that the nodes take to get ready

	mutex       sync.Mutex
	began       time.Time
	orders      []string
	said        strings.Builder
	report      func(int, protocol.Event)
	deliver     func(protocol.Signal)
	description *protocol.Step
	parts       []protocol.Part
	released    []protocol.Outcome
	swept       []string
	done        chan error
	result      Result
}

func (r *rig) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.said.Write(data)
}

func (r *rig) Book(ctx context.Context, wanted protocol.BookingRequest, _ func(string)) (protocol.Booking, error) {
	if r.busy {
		<-ctx.Done()
		return protocol.Booking{}, context.Cause(ctx)
	}
	plan, err := engine.Place(wanted.Allocation, wanted.Requests, engine.Usage{})
	if wanted.Ahead { // the try before is not released yet
		return protocol.Booking{StepID: 4 + len(r.released), Plan: plan}, err
	}
	return protocol.Booking{StepID: 3 + len(r.released), Plan: plan}, err
}

func (r *rig) Rebook(ctx context.Context, _ int, wanted protocol.BookingRequest, waiting func(string)) (protocol.Booking, error) {
	return r.Book(ctx, wanted, waiting)
}

func (r *rig) Listen(_ int, deliver func(protocol.Signal)) error { r.deliver = deliver; return nil }

func (r *rig) Release(_ int, outcome protocol.Outcome) error {
	r.released = append(r.released, outcome)
	return nil
}

func (r *rig) Usage() (engine.Usage, error) { return engine.Usage{}, nil }

func (r *rig) Allocation() (engine.Allocation, protocol.Health) { return r.job, protocol.Health{} }

func (r *rig) Open(string, protocol.Service, any, any) (*wire.Link, error) {
	return nil, errors.ErrUnsupported
}

func (r *rig) CleanUp(_ process.StepKey, nodes []string) error { r.swept = nodes; return r.refusal }

func (r *rig) Prepare(_ context.Context, step *protocol.Step, parts []protocol.Part, report func(int, protocol.Event)) (handles []protocol.Handle, _ error) {
	time.Sleep(r.slow)
	for _, part := range parts {
		if name := part.Plan.Node; slices.Contains(r.lost, name) {
			r.job.Nodes = slices.DeleteFunc(slices.Clone(r.job.Nodes), func(n engine.Node) bool { return n.Name == name })
			return nil, fmt.Errorf("%s: %w", name, protocol.ErrUnavailable)
		}
		handles = append(handles, fakeNode{r, part.Plan.Node})
	}
	r.description, r.parts, r.report = step, parts, report
	return handles, r.refusal
}

type fakeNode struct {
	*rig
	name string
}

func (n fakeNode) Send(order protocol.Request) {
	if order.Kind == protocol.Input { // the node plays cat
		if part := int(n.name[1] - '1'); len(order.Data) > 0 {
			n.report(part, protocol.Event{Kind: protocol.Output, Destination: 1, Data: append([]byte(n.name), order.Data...)})
		} else {
			n.report(part, protocol.Event{Kind: protocol.Ended})
			n.report(1-part, protocol.Event{Kind: protocol.Ended})
		}
	}
	if order.Kind == protocol.Deliver {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		word := cmp.Or(map[protocol.Intent]string{protocol.Terminate: "terminate"}[order.Signal.Intent], "signal") + "-" + strings.TrimPrefix(unix.SignalName(order.Signal.Number), "SIG")
		if order.Signal.Intent == protocol.Kill {
			word = "kill"
		}
		n.orders = append(n.orders, fmt.Sprintf("%s:%s@%v", n.name, word, time.Since(n.began)))
	}
}

func newRig(t *testing.T, cluster string) *rig {
	job, err := allocation.Described(cluster)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{T: t, job: job, site: slurm.Site{KillWait: 30 * time.Second}, signals: make(chan protocol.Signal, 4), done: make(chan error, 1), output: io.Discard}
}

func (r *rig) run(line string) error {
	invocation, err := options.Parse(strings.Fields(line+" app"), func(string) (string, bool) { return "", false })
	if err != nil {
		return err
	}
	console := text.NewConsole("glaunch", r)
	defer console.Flush(time.Second)
	runner := Runner{Setting: Setting{JobID: "7", Site: r.site, Caller: ReadCaller(supervisor())}, Ledger: r, Nodes: r, Supervisor: supervisor()}
	runner.Plugins, r.ignored = append(r.plugins, timelimit.Launcher(), prolog.Launcher()), invocation.Step.IgnoredSignals
	r.began = time.Now()
	r.result, err = runner.Run(r.Context(), NewRequest(invocation), Streams{Input: r.input, Output: r.output, Error: r, Console: console, Signals: r.signals})
	return err
}

func (r *rig) pass(delay time.Duration) {
	time.Sleep(delay)
	synctest.Wait()
}

// exit ends a rank, which has a node to itself. A negative code is a signal.
func (r *rig) exit(rank, code int) {
	status := syscall.WaitStatus(max(code<<8, -code))
	r.report(rank, protocol.Event{Kind: protocol.Exited, Exit: protocol.TaskExit{Rank: rank, Status: status}})
	r.report(rank, protocol.Event{Kind: protocol.Ended})
	r.pass(0)
}

func (r *rig) signal(number syscall.Signal) {
	r.signals <- protocol.LauncherSignal(number, r.ignored)
	r.pass(0)
}

type ending struct {
	name, line   string
	before       func(*rig)
	play         func(*rig)
	status       int
	ending       protocol.Ending
	orders, said string
}

func (c ending) check(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "nodes=3,cores=1")
		if c.before != nil {
			c.before(r)
		}
		go func() { r.done <- r.run("-N2 -n2 " + c.line) }()
		r.pass(0)
		c.play(r)
		if err := <-r.done; err != nil {
			r.said.WriteString(err.Error())
		}
		if got := strings.Join(r.orders, " "); got != c.orders || r.result.Status != c.status || r.result.Ending != c.ending {
			t.Errorf("status %d, ending %q, orders %q", r.result.Status, r.result.Ending, got)
		}
		if !strings.Contains(r.said.String(), c.said) || c.said == "" && r.said.Len() > 0 {
			t.Errorf("it said %q, want %q", &r.said, c.said)
		}
		if len(r.released) > 1+strings.Count(r.said.String(), "retry 1 of") {
			t.Errorf("released %d times", len(r.released))
		}
	})
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

func TestEndings(t *testing.T) {
	const bothKilled = "n1:kill@0s n2:kill@0s"
	die := func(r *rig) { r.exit(0, -9); r.exit(1, -9) }
	print := func(r *rig) { r.report(0, protocol.Event{Kind: protocol.Output, Data: []byte("x")}); r.pass(0); die(r) }
	outgrow := func(r *rig) {
		r.report(0, protocol.Event{Kind: protocol.Exited, Exit: protocol.TaskExit{OutOfMemory: true}})
		r.report(0, protocol.Event{Kind: protocol.Ended})
		r.pass(0)
		r.exit(1, 3)
	}
	lose := func(r *rig) {
		r.report(0, protocol.Event{Kind: protocol.Lost, Error: &protocol.Error{Text: "gone"}})
		r.pass(0)
		r.exit(1, 0)
	}
	for _, c := range []ending{
		{name: "success", play: func(r *rig) { r.exit(0, 0); r.exit(1, 0) }},
		{name: "alike failures share a line", play: func(r *rig) { r.exit(1, 2); r.exit(0, 2) }, status: 2, said: "n[1-2]: tasks 0-1: Exited with exit code 2"},
		{name: "a signal beats a code", play: func(r *rig) { r.exit(0, 255); r.exit(1, -1) }, status: 129, ending: protocol.Signalled, said: "task 1: Hangup"},
		{name: "-K keeps the first status", line: "-K", play: func(r *rig) { r.exit(0, 7); r.exit(1, -15) },
			status: 7, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "Terminating StepId=7.3"},
		{name: "the job's SIGTERM disarms the site's -K", before: func(r *rig) { r.site.KillOnBadExit = true },
			play: func(r *rig) {
				r.report(0, protocol.Event{Kind: protocol.GotSignal, Signal: protocol.JobSignal(unix.SIGTERM, protocol.FromShim)})
				r.exit(0, -15)
				r.exit(1, 0)
			},
			status: 143, ending: protocol.Signalled, said: "Terminated"},
		{name: "but only for the time to save", line: "-K", play: func(r *rig) {
			r.report(0, protocol.Event{Kind: protocol.GotSignal, Signal: protocol.JobSignal(unix.SIGTERM, protocol.FromShim)})
			r.exit(0, 3)
			r.pass(time.Minute)
			r.exit(1, -15)
		}, status: 3, orders: "n2:terminate-TERM@30s", said: "Terminating"},
		{name: "-W", line: "-W5", play: func(r *rig) { r.exit(0, 0); r.pass(5 * time.Second); r.exit(1, -9) },
			status: 137, ending: protocol.Signalled, orders: "n2:kill@5s", said: "task 1: running"},
		{name: "out of memory", play: outgrow, status: 1, ending: protocol.OutOfMemory, said: "oom_kill event in StepId=7.3\nglaunch: error: n1: task 0: Out Of Memory"},
		{name: "--oom-kill-step", line: "--oom-kill-step=1", play: outgrow,
			status: 1, ending: protocol.OutOfMemory, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "Terminating"},
		{name: "the time limit", line: "-t1", play: func(r *rig) {
			r.report(0, protocol.Event{Kind: protocol.FromPlugin, Message: protocol.PluginMessage{Plugin: "timelimit"}})
			r.report(1, protocol.Event{Kind: protocol.FromPlugin, Message: protocol.PluginMessage{Plugin: "timelimit"}})
			r.pass(0)
			die(r)
		}, status: 137, ending: protocol.TimedOut, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "DUE TO TIME LIMIT"},
		{name: "a lost node", play: lose, status: 1, ending: protocol.NodeLost, orders: "n2:kill@0s", said: "the tasks on n1 are lost: gone"},
		{name: "--no-kill", line: "--no-kill", play: lose, status: 1, ending: protocol.NodeLost, said: "the other nodes go on"},
		{name: "a node's failure silences the deaths", play: func(r *rig) {
			r.report(1, protocol.Event{Kind: protocol.Failed, Status: 5, Error: &protocol.Error{Text: "why\x1b"}})
			r.pass(0)
			die(r)
		}, status: 5, orders: bothKilled, said: `error: why\x1b` + "\n"},
		{name: "a closed pipe", before: func(r *rig) { r.output = failingWriter{unix.EPIPE} }, play: print, status: 141, orders: bothKilled},
		{name: "a full disk", before: func(r *rig) { r.output = failingWriter{unix.ENOSPC} }, play: print, status: 1, orders: bothKilled, said: "no space"},
	} {
		t.Run(c.name, c.check)
	}
}

func TestSignals(t *testing.T) {
	succeed := func(r *rig) { r.exit(0, 0); r.exit(1, 0) }
	after := func(numbers ...syscall.Signal) func(*rig) {
		return func(r *rig) {
			for _, number := range numbers {
				r.signal(number)
			}
			r.pass(time.Second)
			succeed(r)
		}
	}
	cancel := func(sent protocol.Signal) func(*rig) {
		return func(r *rig) { r.pass(time.Second); r.deliver(sent); r.pass(0); succeed(r) }
	}
	for _, c := range []ending{
		{name: "USR1 is passed on", play: after(unix.SIGUSR1, unix.SIGALRM, unix.SIGWINCH), orders: "n1:signal-USR1@0s n2:signal-USR1@0s"},
		{name: "TERM", play: after(unix.SIGTERM), status: 143, ending: protocol.Cancelled, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s"},
		{name: "--ignore-signals", line: "--ignore-signals=TERM", play: after(unix.SIGTERM)},
		{name: "QUIT", play: after(unix.SIGQUIT), status: 137, ending: protocol.Cancelled, orders: "n1:kill@0s n2:kill@0s", said: "forcing"},
		{name: "Ctrl-C twice, slowly", play: func(r *rig) { r.signal(unix.SIGINT); r.pass(time.Second); after(unix.SIGINT)(r) }, said: "tasks 0-1: running"},
		{name: "Ctrl-C twice", play: after(unix.SIGINT, unix.SIGINT), status: 130, ending: protocol.Cancelled,
			orders: "n1:signal-INT@0s n2:signal-INT@0s n1:kill@50ms n2:kill@50ms", said: "sending Ctrl-C"},
		{name: "-X", line: "-X", play: after(unix.SIGINT), orders: "n1:signal-INT@0s n2:signal-INT@0s"},
		{name: "glaunchctl cancel", play: cancel(protocol.UserCancel(unix.SIGTERM)), status: 143, ending: protocol.Cancelled,
			orders: "n1:terminate-TERM@1s n2:terminate-TERM@1s", said: "STEP 7.3 ON n1 CANCELLED"},
		{name: "a plain TERM", play: cancel(protocol.UserSignal(unix.SIGTERM)), orders: "n1:signal-TERM@1s n2:signal-TERM@1s"},
		{name: "a node that never answers is swept", play: func(r *rig) {
			r.exit(0, 0)
			r.signal(unix.SIGTERM)
			if r.pass(32 * time.Second); !slices.Equal(r.swept, []string{"n2"}) {
				r.Errorf("swept %v", r.swept)
			}
		}, status: 143, ending: protocol.Cancelled, orders: "n2:terminate-TERM@0s"},
		{name: "tasks that will not die stay booked", play: func(r *rig) {
			r.refusal = errors.New("stuck")
			r.signal(unix.SIGQUIT)
			if r.pass(time.Minute); len(r.released) > 0 {
				r.Error("released")
			}
		}, status: 137, ending: protocol.Cancelled, orders: "n1:kill@0s n2:kill@0s", said: "stay booked"},
		{name: "a waiting step is cancelled", before: func(r *rig) { r.busy = true }, play: func(r *rig) { r.signal(unix.SIGUSR1) },
			status: 138, ending: protocol.Cancelled, said: "cancelled by SIGUSR1 before it started"},
	} {
		t.Run(c.name, c.check)
	}
}

func TestStarts(t *testing.T) {
	for _, c := range []ending{
		{name: "a step moves off a lost node", line: "-v", before: func(r *rig) { r.lost = []string{"n2"} },
			play: func(r *rig) { r.exit(0, 0); r.exit(1, 0) }, said: "launching StepId=7.3 on n3: task 1"},
		{name: "a signal for a step that is starting survives its move", before: func(r *rig) { r.lost, r.slow = []string{"n2"}, time.Second },
			play: func(r *rig) { r.signal(unix.SIGUSR1); r.pass(2 * time.Second); r.exit(0, 0); r.exit(1, 0) }, orders: "n1:signal-USR1@2s n3:signal-USR1@2s"},
		{name: "and the wait for a plugin", before: func(r *rig) {
			r.plugins = []Plugin{{Begin: func(*Step) *Hooks {
				return &Hooks{BeforeTry: func(ctx context.Context, t *Try) error {
					_, err := Await(ctx, t, func() (any, error) { time.Sleep(time.Second); return nil, nil })
					return err
				}}
			}}}
		}, play: func(r *rig) { r.signal(unix.SIGUSR2); r.pass(time.Second); r.exit(0, 0); r.exit(1, 0) }, orders: "n1:signal-USR2@1s n2:signal-USR2@1s"},
		{name: "until it cannot fit", before: func(r *rig) { r.lost = []string{"n1", "n2"} }, play: func(*rig) {}, status: 1, said: "-N 2"},
		{name: "a node's refusal is final", before: func(r *rig) { r.refusal = errors.New("too few descriptors") }, play: func(r *rig) {
			if len(r.released) != 1 || r.result.Started {
				r.Errorf("%+v", r.result)
			}
		}, status: 1, said: "too few descriptors"},
	} {
		t.Run(c.name, c.check)
	}
}

func TestAPluginCanAskForAnotherTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "nodes=1,cores=1")
		var tries []string
		keys := map[process.StepKey]bool{}
		r.plugins = []Plugin{{Begin: func(*Step) *Hooks {
			return &Hooks{AfterTry: func(try *Try) bool {
				tries, keys[try.Key] = append(tries, fmt.Sprintf("%d:%s:%d", try.Number, try.Name(), try.Result.Status)), true
				return try.Result.Status != 0 && !try.Stopped
			}}
		}}}
		go func() { r.done <- r.run("-n1") }()
		r.pass(0)
		r.exit(0, 3)
		r.exit(0, -15)
		r.signal(unix.SIGTERM)
		r.exit(0, -15)
		if err, got := <-r.done, strings.Join(tries, " "); err != nil || got != "1:7.3:3 2:7.4:143 3:7.5:143" || len(keys) != 3 || len(r.released) != 3 || r.result.StepID != 5 {
			t.Errorf("%v after %s, with %d releases", err, got, len(r.released))
		}
	})
}

func TestTheLastTryThatRanDecides(t *testing.T) {
	retrying := func(r *rig) { r.plugins = []Plugin{retries.Launcher()} }
	t.Run("if the next cannot start", ending{line: "--retries=1", before: retrying, play: func(r *rig) {
		r.refusal = errors.New("too few descriptors")
		r.exit(0, 7)
		r.exit(1, 7)
	}, status: 7, said: "there is no further try: too few descriptors"}.check)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "nodes=2,cores=1")
		retrying(r)
		go func() { r.done <- r.run("-N2 -n2 --retries=1") }()
		r.pass(0)
		r.exit(0, 3)
		r.exit(1, 3)
		r.refusal = errors.New("they remain")
		r.exit(0, 7)
		if err := <-r.done; err != nil || r.result.Status != 7 || len(r.released) != 2 || fmt.Sprint(r.released[1].Verdicts.Bad, len(r.released[1].Retry.BadNodes)) != "[n2] 1" {
			t.Errorf("with tasks stuck on n2: %v, status %d, released %+v", err, r.result.Status, r.released)
		}
	})
}
