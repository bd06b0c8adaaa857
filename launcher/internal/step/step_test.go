package step

import (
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

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

// rig is a step's ledger, nodes and caller. Nodes only note their orders; the test plays their reports.
type rig struct {
	*testing.T
	ledger.Ledger
	job     engine.Allocation
	site    slurm.Site
	signals chan syscall.Signal
	input   *os.File
	output  io.Writer
	busy    bool     // the step has to wait
	lost    []string // nodes that fail when they are asked
	refusal error
	downFor time.Duration // that the ledger takes the nodes for down

	mutex       sync.Mutex
	began       time.Time
	orders      []string
	said        strings.Builder
	report      func(int, node.Report)
	deliver     func(ledger.Signal)
	description *node.Step
	parts       []node.Part
	released    []ledger.Outcome
	swept       []string
	done        chan error
	result      Result
}

func (r *rig) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.said.Write(data)
}

func (r *rig) Book(ctx context.Context, wanted ledger.BookingRequest, _ func(string)) (ledger.Booking, error) {
	if r.busy {
		<-ctx.Done()
		return ledger.Booking{}, context.Cause(ctx)
	}
	if time.Since(r.began) < r.downFor {
		return ledger.Booking{}, ledger.ErrNodesDown
	}
	plan, err := engine.Place(wanted.Allocation, wanted.Requests, engine.Usage{})
	return ledger.Booking{StepID: 3, Plan: plan}, err
}

func (r *rig) Rebook(ctx context.Context, _ int, wanted ledger.BookingRequest, waiting func(string)) (ledger.Booking, error) {
	return r.Book(ctx, wanted, waiting)
}

func (r *rig) Listen(_ int, deliver func(ledger.Signal)) error { r.deliver = deliver; return nil }

func (r *rig) Release(_ int, outcome ledger.Outcome) error {
	r.released = append(r.released, outcome)
	return nil
}

func (r *rig) Allocation() (engine.Allocation, error) { return r.job, nil }

func (r *rig) Sweep(_ process.StepKey, nodes []string) error { r.swept = nodes; return r.refusal }

func (r *rig) Prepare(_ context.Context, step *node.Step, parts []node.Part, report func(int, node.Report)) (handles []node.Handle, _ error) {
	for _, part := range parts {
		if name := part.Plan.Node; slices.Contains(r.lost, name) {
			r.job.Nodes = slices.DeleteFunc(slices.Clone(r.job.Nodes), func(n engine.Node) bool { return n.Name == name })
			return nil, fmt.Errorf("%s: %w", name, node.ErrUnavailable)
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

func (n fakeNode) Send(order node.Order) {
	if order.Kind == node.Input { // the node plays cat
		if part := int(n.name[1] - '1'); len(order.Data) > 0 {
			n.report(part, node.Report{Kind: node.Output, Destination: toStderr, Data: append([]byte(n.name), order.Data...)})
		} else {
			n.report(part, node.Report{Kind: node.Ended})
			n.report(1-part, node.Report{Kind: node.Ended})
		}
	}
	word := map[node.OrderKind]string{node.Signal: "signal", node.Terminate: "terminate", node.Kill: "kill"}[order.Kind]
	if word != "" {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		word = strings.TrimSuffix(word+"-"+strings.TrimPrefix(unix.SignalName(order.Signal), "SIG"), "-")
		n.orders = append(n.orders, fmt.Sprintf("%s:%s@%v", n.name, word, time.Since(n.began)))
	}
}

func newRig(t *testing.T, cluster string) *rig {
	job, err := allocation.Described(cluster)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{T: t, job: job, site: slurm.Site{KillWait: 30 * time.Second}, signals: make(chan syscall.Signal, 4), done: make(chan error, 1), output: io.Discard}
}

func (r *rig) run(line string) error {
	invocation, err := options.Parse(strings.Fields(line+" app"), func(string) (string, bool) { return "", false })
	if err != nil {
		return err
	}
	console := text.NewConsole("glaunch", r)
	defer console.Flush(time.Second)
	runner := Runner{Setting: Setting{JobID: "7", Site: r.site, Caller: ReadCaller(supervisor())}, Ledger: r, Nodes: r, Supervisor: supervisor()}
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
	r.report(rank, node.Report{Kind: node.Exited, Rank: rank, Status: status})
	r.report(rank, node.Report{Kind: node.Ended})
	r.pass(0)
}

func (r *rig) signal(number syscall.Signal) {
	r.signals <- number
	r.pass(0)
}

type ending struct {
	name, line   string
	before       func(*rig)
	play         func(*rig)
	status       int
	ending       history.Ending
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
		if len(r.released) > 1 {
			t.Errorf("released %d times", len(r.released))
		}
	})
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

func TestEndings(t *testing.T) {
	const bothKilled = "n1:kill@0s n2:kill@0s"
	die := func(r *rig) { r.exit(0, -9); r.exit(1, -9) }
	print := func(r *rig) { r.report(0, node.Report{Kind: node.Output, Data: []byte("x")}); r.pass(0); die(r) }
	outgrow := func(r *rig) {
		r.report(0, node.Report{Kind: node.Exited, OutOfMemory: true})
		r.report(0, node.Report{Kind: node.Ended})
		r.pass(0)
		r.exit(1, 3)
	}
	lose := func(r *rig) { r.report(0, node.Report{Kind: node.Lost, Reason: "gone"}); r.pass(0); r.exit(1, 0) }
	for _, c := range []ending{
		{name: "success", play: func(r *rig) { r.exit(0, 0); r.exit(1, 0) }},
		{name: "alike failures share a line", play: func(r *rig) { r.exit(1, 2); r.exit(0, 2) }, status: 2, said: "n[1-2]: tasks 0-1: Exited with exit code 2"},
		{name: "a signal beats a code", play: func(r *rig) { r.exit(0, 255); r.exit(1, -1) }, status: 129, ending: history.Signalled, said: "task 1: Hangup"},
		{name: "-K keeps the first status", line: "-K", play: func(r *rig) { r.exit(0, 7); r.exit(1, -15) },
			status: 7, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "Terminating StepId=7.3"},
		{name: "the job's SIGTERM disarms the site's -K", before: func(r *rig) { r.site.KillOnBadExit = true },
			play: func(r *rig) {
				r.report(0, node.Report{Kind: node.JobSignal, Signal: unix.SIGTERM})
				r.exit(0, -15)
				r.exit(1, 0)
			},
			status: 143, ending: history.Signalled, said: "Terminated"},
		{name: "but only for the time to save", line: "-K", play: func(r *rig) {
			r.report(0, node.Report{Kind: node.JobSignal, Signal: unix.SIGTERM})
			r.exit(0, 3)
			r.pass(time.Minute)
			r.exit(1, -15)
		}, status: 3, orders: "n2:terminate-TERM@30s", said: "Terminating"},
		{name: "-W", line: "-W5", play: func(r *rig) { r.exit(0, 0); r.pass(5 * time.Second); r.exit(1, -9) },
			status: 137, ending: history.Signalled, orders: "n2:kill@5s", said: "task 1: running"},
		{name: "out of memory", play: outgrow, status: 1, ending: history.OutOfMemory, said: "oom_kill event in StepId=7.3\nglaunch: error: n1: task 0: Out Of Memory"},
		{name: "--oom-kill-step", line: "--oom-kill-step=1", play: outgrow,
			status: 1, ending: history.OutOfMemory, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "Terminating"},
		{name: "the time limit", play: func(r *rig) {
			r.report(0, node.Report{Kind: node.TimeIsUp})
			r.report(1, node.Report{Kind: node.TimeIsUp})
			r.pass(0)
			die(r)
		}, status: 137, ending: history.TimedOut, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s", said: "DUE TO TIME LIMIT"},
		{name: "a lost node", play: lose, status: 1, ending: history.NodeLost, orders: "n2:kill@0s", said: "the tasks on n1 are lost: gone"},
		{name: "--no-kill", line: "--no-kill", play: lose, status: 1, ending: history.NodeLost, said: "the other nodes go on"},
		{name: "a node's failure silences the deaths", play: func(r *rig) {
			r.report(1, node.Report{Kind: node.Failed, ExitCode: 5, Reason: "why\x1b"})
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
	cancel := func(sent ledger.Signal) func(*rig) {
		return func(r *rig) { r.pass(time.Second); r.deliver(sent); r.pass(0); succeed(r) }
	}
	for _, c := range []ending{
		{name: "USR1 is passed on", play: after(unix.SIGUSR1, unix.SIGALRM, unix.SIGWINCH), orders: "n1:signal-USR1@0s n2:signal-USR1@0s"},
		{name: "TERM", play: after(unix.SIGTERM), ending: history.Cancelled, orders: "n1:terminate-TERM@0s n2:terminate-TERM@0s"},
		{name: "--ignore-signals", line: "--ignore-signals=TERM", play: after(unix.SIGTERM)},
		{name: "QUIT", play: after(unix.SIGQUIT), ending: history.Cancelled, orders: "n1:kill@0s n2:kill@0s", said: "forcing"},
		{name: "Ctrl-C twice, slowly", play: func(r *rig) { r.signal(unix.SIGINT); r.pass(time.Second); after(unix.SIGINT)(r) }, said: "tasks 0-1: running"},
		{name: "Ctrl-C twice", play: after(unix.SIGINT, unix.SIGINT), ending: history.Cancelled,
			orders: "n1:signal-INT@0s n2:signal-INT@0s n1:kill@50ms n2:kill@50ms", said: "sending Ctrl-C"},
		{name: "-X", line: "-X", play: after(unix.SIGINT), orders: "n1:signal-INT@0s n2:signal-INT@0s"},
		{name: "glaunchctl cancel", play: cancel(ledger.Signal{Number: unix.SIGTERM}), ending: history.Cancelled,
			orders: "n1:terminate-TERM@1s n2:terminate-TERM@1s", said: "STEP 7.3 ON n1 CANCELLED"},
		{name: "a plain TERM", play: cancel(ledger.Signal{Number: unix.SIGTERM, Plain: true}), orders: "n1:signal-TERM@1s n2:signal-TERM@1s"},
		{name: "a node that never answers is swept", play: func(r *rig) {
			r.exit(0, 0)
			r.signal(unix.SIGTERM)
			if r.pass(32 * time.Second); !slices.Equal(r.swept, []string{"n2"}) {
				r.Errorf("swept %v", r.swept)
			}
		}, status: 137, ending: history.Cancelled, orders: "n2:terminate-TERM@0s"},
		{name: "tasks that will not die stay booked", play: func(r *rig) {
			r.refusal = errors.New("stuck")
			r.signal(unix.SIGQUIT)
			if r.pass(time.Minute); len(r.released) > 0 {
				r.Error("released")
			}
		}, ending: history.Cancelled, orders: "n1:kill@0s n2:kill@0s", said: "stay booked"},
		{name: "a waiting step is cancelled", before: func(r *rig) { r.busy = true }, play: func(r *rig) { r.signal(unix.SIGUSR1) },
			status: 138, ending: history.Cancelled, said: "cancelled by SIGUSR1 before it started"},
	} {
		t.Run(c.name, c.check)
	}
}

func TestStarts(t *testing.T) {
	for _, c := range []ending{
		{name: "a step moves off a lost node", line: "-v", before: func(r *rig) { r.lost = []string{"n2"} },
			play: func(r *rig) { r.exit(0, 0); r.exit(1, 0) }, said: "launching StepId=7.3 on n3: task 1"},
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

func TestAStepOutwaitsALedgerThatLagsBehindTheRoster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "nodes=1,cores=1")
		r.downFor = 300 * time.Millisecond
		go func() { r.done <- r.run("-n1") }()
		if r.pass(time.Second); r.report == nil {
			t.Fatalf("the step did not start: %v", <-r.done)
		}
		if r.exit(0, 0); <-r.done != nil || r.result.Status != 0 {
			t.Errorf("status %d", r.result.Status)
		}
		r.downFor = time.Hour
		if err := r.run("-n1"); !errors.Is(err, ledger.ErrNodesDown) || time.Since(r.began) > 2*ledgerLag {
			t.Errorf("with a node that stays down: %v after %v", err, time.Since(r.began))
		}
	})
}
