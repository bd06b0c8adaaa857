package farm

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fileWith(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writable(t testing.TB, path string) *os.File {
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func contents(path string) string { return string(must(os.ReadFile(path))) }

func numbers(count int) string {
	var list strings.Builder
	for number := range count {
		list.WriteString("item" + strconv.Itoa(number+1) + "\n")
	}
	return list.String()
}

// cluster has nodes n1, n2, ... of one socket.
func cluster(nodes, cores int) engine.Allocation {
	machine, all := &topology.Machine{}, idset.Set{}
	for core := range cores {
		machine.Cores = append(machine.Cores, topology.Core{CPUs: idset.Of(core)})
		all = all.Union(idset.Of(core))
	}
	job := engine.Allocation{Name: "the job"}
	for number := range nodes {
		job.Nodes = append(job.Nodes, engine.Node{Name: "n" + strconv.Itoa(number+1), Machine: machine, CPUs: all, MemoryMB: 1000})
	}
	return job
}

// fakeStep is what a test's program gets.
type fakeStep struct {
	Item           items.Item
	Request        *step.Request
	Stdout, Stderr io.Writer
	Signals        <-chan protocol.Signal
	node           string
	slot           *protocol.Booking // in a lease
}

func toLauncher(number syscall.Signal) protocol.Signal { return protocol.LauncherSignal(number, nil) }

func toJob(number syscall.Signal) protocol.Signal {
	return protocol.JobSignal(number, protocol.FromShim)
}

// program stands in for a step's tasks.
type program func(fakeStep) step.Result

func ending(status int, cause protocol.Ending) step.Result {
	return step.Result{Outcome: protocol.Outcome{Status: status, Ending: cause}}
}

func exit(status int) step.Result { return ending(status, "") }

func starve() step.Result {
	return step.Result{Outcome: protocol.Outcome{Status: 1}, Errno: syscall.EAGAIN}
}

func succeed(fakeStep) step.Result { return exit(0) }

// exitWithLine fails the lines that are numbers.
func exitWithLine(r fakeStep) step.Result {
	status, _ := strconv.Atoi(r.Item.Line)
	return exit(status)
}

func echo(r fakeStep) step.Result {
	_, _ = io.WriteString(r.Stdout, r.Item.Line+"\n")
	return exit(0)
}

// bed is a farm whose steps are fakes, booked in a ledger in memory.
type bed struct {
	Config
	t       testing.TB
	ledger  *fakeLedger
	program program
	signals chan protocol.Signal
	mutex   sync.Mutex
	ran     []string
}

// parse reads a command line in which LIST is a file with the text.
func parse(t testing.TB, line, list string, getenv func(string) (string, bool)) *options.Invocation {
	return must(options.Parse(strings.Fields(strings.ReplaceAll(line, "LIST", fileWith(t, list))), getenv))
}

func newBed(t testing.TB, job engine.Allocation, line, list string, tasks program) *bed {
	b := &bed{t: t, ledger: newFakeLedger(), program: tasks, signals: make(chan protocol.Signal)}
	b.Config = Config{
		Invocation: parse(t, line, list, func(string) (string, bool) { return "", false }), Allocation: job,
		Signals: b.signals, Runner: b, Ledger: b.ledger, JobEnd: func() time.Time { return time.Time{} },
	}
	return b
}

// each is a farm of one-core items on one node.
func each(t testing.TB, cores int, more, list string, tasks program) *bed {
	return newBed(t, cluster(1, cores), "-n1 -c1 --each LIST "+more+" app", list, tasks)
}

func (b *bed) Run(ctx context.Context, request *step.Request, ties step.Streams) (step.Result, error) {
	booking, err := b.ledger.Book(ctx, protocol.BookingRequest{Allocation: b.Allocation, Requests: request.Resources()}, nil)
	if err != nil {
		return step.Result{}, err
	}
	defer func() { _ = b.ledger.Release(booking.StepID, protocol.Outcome{}) }()
	if err := ties.OnBooked(&booking.Plan); err != nil {
		return step.Result{}, err
	}
	return b.start(request, ties, booking, nil), nil
}

func (b *bed) RunBooked(_ context.Context, request *step.Request, booking protocol.Booking, _ process.StepKey, ties step.Streams) (step.Result, error) {
	return b.start(request, ties, booking, &booking), nil
}

// runFunc is a runner that never gets a lease.
type runFunc func(context.Context, *step.Request, step.Streams) (step.Result, error)

func (f runFunc) Run(ctx context.Context, request *step.Request, ties step.Streams) (step.Result, error) {
	return f(ctx, request, ties)
}

func (runFunc) RunBooked(context.Context, *step.Request, protocol.Booking, process.StepKey, step.Streams) (step.Result, error) {
	panic("leased")
}

func (b *bed) start(request *step.Request, ties step.Streams, booking protocol.Booking, slot *protocol.Booking) step.Result {
	variables, node := request.Components[0].Variables, booking.Plan.Nodes[0].Node
	number, _ := process.Getenv(variables, "GLAUNCH_ITEM")
	item := items.Item{Number: must(strconv.Atoi(number))}
	item.Line, _ = process.Getenv(variables, "GLAUNCH_ITEM_LINE")
	b.mutex.Lock()
	b.ran = append(b.ran, item.Line)
	b.mutex.Unlock()
	result := b.program(fakeStep{item, request, ties.Output, ties.Error, ties.Signals, node, slot})
	result.StepID, result.Nodes, result.Started = booking.StepID, []string{node}, true
	return result
}

type farmResult struct {
	status         int
	stdout, stderr string
	ran            []string // sorted
}

func (b *bed) run() (got farmResult) {
	stdout, stderr := fileWith(b.t, ""), fileWith(b.t, "")
	if b.Stdout == nil {
		b.Stdout = writable(b.t, stdout)
	}
	if b.Stderr == nil {
		b.Stderr = writable(b.t, stderr)
	}
	b.Console = text.NewConsole("glaunch", b.Stderr)
	b.Console.Quiet = b.Invocation.Step.Quiet
	status, err := Run(b.Config)
	if err != nil {
		status = 1
		b.Console.Fail(err)
		b.Console.Flush(time.Minute)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return farmResult{status, contents(stdout), contents(stderr), slices.Sorted(slices.Values(b.ran))}
}

func (r farmResult) expect(t *testing.T, status int, ran, message string) {
	t.Helper()
	if r.status != status || ran != "*" && strings.Join(r.ran, " ") != ran || !strings.Contains(r.stderr, message) {
		t.Errorf("status %d after %.300q, saying:\n%.2000s\nwant %d after %q, saying %q", r.status, strings.Join(r.ran, " "), r.stderr, status, ran, message)
	}
}
