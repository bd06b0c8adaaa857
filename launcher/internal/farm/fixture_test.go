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
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/options"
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

// run is a fake step.
type run struct {
	Step
	node string
}

// program stands in for a step's tasks.
type program func(run) Outcome

func exit(status int) Outcome {
	outcome := Outcome{Reason: Exited}
	outcome.Status = status
	return outcome
}

func succeed(run) Outcome { return exit(0) }

// exitWithLine fails the lines that are numbers.
func exitWithLine(r run) Outcome {
	status, _ := strconv.Atoi(r.Item.Line)
	return exit(status)
}

func echo(r run) Outcome {
	_, _ = io.WriteString(r.Stdout, r.Item.Line+"\n")
	return exit(0)
}

// bed is a farm whose steps are fakes, booked in a ledger in memory.
type bed struct {
	Config
	t       testing.TB
	ledger  *fakeLedger
	program program
	signals chan Signal
	mutex   sync.Mutex
	ran     []string
}

// parse reads a command line in which LIST is a file with the text.
func parse(t testing.TB, line, list string, getenv func(string) (string, bool)) *options.Invocation {
	return must(options.Parse(strings.Fields(strings.ReplaceAll(line, "LIST", fileWith(t, list))), getenv))
}

func newBed(t testing.TB, job engine.Allocation, line, list string, tasks program) *bed {
	b := &bed{t: t, ledger: newFakeLedger(), program: tasks, signals: make(chan Signal)}
	b.Config = Config{
		Invocation: parse(t, line, list, func(string) (string, bool) { return "", false }), Allocation: job,
		Signals: b.signals, Launch: b.launch, JobEnd: func() time.Time { return time.Time{} }, Announce: func(ledger.Farm) {},
	}
	return b
}

// each is a farm of one-core items on one node.
func each(t testing.TB, cores int, more, list string, tasks program) *bed {
	return newBed(t, cluster(1, cores), "-n1 -c1 --each LIST "+more+" app", list, tasks)
}

func (b *bed) launch(ctx context.Context, launched Step) (Outcome, error) {
	booking, err := b.ledger.Book(ctx, ledger.BookingRequest{Allocation: b.Allocation, Requests: launched.Request.Resources()}, nil)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { _ = b.ledger.Release(booking.StepID, ledger.Outcome{}) }()
	if !launched.Booked(booking.Plan) {
		return Outcome{}, ctx.Err()
	}
	return b.start(launched, booking.StepID, booking.Plan), nil
}

func (b *bed) start(launched Step, stepID int, plan engine.Plan) Outcome {
	b.mutex.Lock()
	b.ran = append(b.ran, launched.Item.Line)
	b.mutex.Unlock()
	outcome := b.program(run{launched, plan.Nodes[0].Node})
	outcome.StepID, outcome.Nodes = stepID, []string{plan.Nodes[0].Node}
	return outcome
}

type result struct {
	status         int
	stdout, stderr string
	ran            []string // sorted
}

func (b *bed) run() (got result) {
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
	return result{status, contents(stdout), contents(stderr), slices.Sorted(slices.Values(b.ran))}
}

func (r result) expect(t *testing.T, status int, ran, message string) {
	t.Helper()
	if r.status != status || ran != "*" && strings.Join(r.ran, " ") != ran || !strings.Contains(r.stderr, message) {
		t.Errorf("status %d after %.300q, saying:\n%.2000s\nwant %d after %q, saying %q", r.status, strings.Join(r.ran, " "), r.stderr, status, ran, message)
	}
}

const emptyLog = "# glaunch job log, version 2\nitem\ttry\tstart\tseconds\tstatus\tline\tnode\tstep\treason\tpeak_kb\n"
