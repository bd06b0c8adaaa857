package file

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
)

func TestStepsShowsWhatEachHoldsOrWaitsFor(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	f.run(1)
	f.queue(2, func(a *protocol.BookingRequest) {
		a.Name, a.Command = "long", []string{"a", strings.Repeat("é", 500), "b"}
	})
	f.queue(1)
	got, err := f.Steps()
	must(t, err)
	first, both := []engine.Holding{{Node: "n1", CPUs: idset.Of(0)}}, []engine.Holding{{Node: "n1", CPUs: idset.Of(0, 1)}}
	want := []ledger.Step{
		{ID: 0, State: ledger.Running, Name: "app", Command: []string{"./app", "in put"}, PID: os.Getpid(), Tasks: 1, Holdings: first},
		{ID: 1, State: ledger.Waiting, Name: "long", Command: []string{"a", strings.Repeat("é", 99) + "..."}, PID: os.Getpid(), Holdings: both, WaitsFor: []int{0}},
		{ID: 2, State: ledger.Waiting, Name: "app", Command: []string{"./app", "in put"}, PID: os.Getpid(), Holdings: first, WaitsFor: []int{0}},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(time.Time{})); diff != "" {
		t.Error(diff)
	}
}

func TestSignalsReachAStepBeforeAndAfterItListens(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	step, waiter := f.run(1), f.queue(1)
	early, late, heard := protocol.UserSignal(syscall.SIGUSR1), protocol.UserCancel(syscall.SIGTERM), make(chan protocol.Signal, 2)
	must(t, f.Signal(step.StepID, early))
	expectError(t, f.Signal(waiter.id, early), "still waiting")
	must(t, f.Listen(step.StepID, func(signal protocol.Signal) { heard <- signal }))
	if got := receive(t, heard); got != early {
		t.Errorf("heard %v first", got)
	}
	must(t, f.Signal(step.StepID, late))
	if got := receive(t, heard); got != late {
		t.Errorf("heard %v second", got)
	}
	f.end(step)
	waiter.started()
	expectError(t, f.Signal(step.StepID, late), "already ended")
	expectError(t, f.Signal(9, late), "no step 9")
}

func TestAnEndedStepIsInBothHistories(t *testing.T) {
	f, kept := newFixture(t, cluster(2, 4, 2)), filepath.Join(t.TempDir(), "kept")
	_, err := f.try(1, func(a *protocol.BookingRequest) { a.HistoryFile = kept + "/missing" })
	expectError(t, err, protocol.HistoryVariable)
	step := f.run(3, gpus(1), megabytes(10), func(a *protocol.BookingRequest) { a.HistoryFile = kept })
	if started := recordsIn(t)(history.IndexFile(kept, everything)); len(started) != 1 || !started[0].Running {
		t.Errorf("before the step's end, the user's file has %+v", started)
	}
	must(t, f.Release(step.StepID, protocol.Outcome{Status: 7, Usage: protocol.Usage{Ranks: 1, CPUTime: 1500 * time.Millisecond}}))
	want := []ledger.Record{{
		Version: 1, Job: "job 1", Name: "app", Command: []string{"./app", "in put"}, Nodes: "n1", Tasks: 1, CPUs: 3, GPUs: 1,
		MemoryMB: 10, CPUSeconds: 1.5, SystemSeconds: new(0.0), Status: 7, JobCPUs: 8, JobGPUs: 4,
	}}
	own := f.ended()
	copied := recordsIn(t)(history.IndexFile(kept, everything))
	if diff := cmp.Diff(want, own, cmpopts.IgnoreFields(ledger.Record{}, "Started", "WaitSeconds", "RunSeconds")) + cmp.Diff(own, copied); diff != "" {
		t.Error(diff)
	}
}

func TestTheHistoryOutsideJobsIsBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), statedir.Machine)
	must(t, os.Mkdir(dir, 0o700))
	f := openFixture(t, dir, cluster(1, 1, 0), nil)
	const commandBytes = 4096 // where a record cuts it
	const steps = 3 * machineHistoryBytes / commandBytes
	for range steps {
		f.end(f.run(1, func(a *protocol.BookingRequest) { a.Command = []string{strings.Repeat("x", 2*commandBytes)} }))
	}
	records := f.ended()
	if count := len(records); count < steps/4 || count > steps*3/4 || records[count-1].Step != steps-1 {
		t.Errorf("kept %d of %d steps", count, steps)
	}
}

func TestPeekCreatesNothing(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	if usage, err := Peek(string(f.dir) + "/missing"); err != nil || len(usage.Held) != 0 {
		t.Errorf("got %+v, %v", usage, err)
	}
	f.run(1)
	usage, err := Peek(string(f.dir))
	if files, _ := os.ReadDir(string(f.dir)); err != nil || len(usage.Held) != 1 || len(files) != 1 {
		t.Errorf("got %+v and %v, and the folder has %v", usage, err, files)
	}
}

func TestAHandedOverStepTakesSlurmsFigures(t *testing.T) {
	f := newFixture(t, cluster(1, 2, 0))
	f.run(1)
	step := f.run(1, func(r *protocol.BookingRequest) { r.HandedOver = true })
	must(t, f.Identify(step.StepID, ledger.SlurmStep{ID: 8, Tasks: 2, CPUs: 3, Nodes: "n1"}))
	f.end(step)
	if records := f.ended(); !records[0].HandedOver || *records[0].SlurmStep != 8 || records[0].CPUs != 3 || f.snapshot().NextID != 9 {
		t.Errorf("got %+v", records)
	}
}

func everything(*history.Record) bool { return true }

func recordsIn(t failer) func(*history.Log, error) []history.Record {
	return func(log *history.Log, err error) (records []history.Record) {
		must(t, err)
		for record := range log.AsWritten() {
			records = append(records, *record)
		}
		must(t, log.Close())
		return records
	}
}

func (f *fixture) ended() []history.Record {
	files, err := f.History()
	must(f.t, err)
	return recordsIn(f.t)(history.Index(files, everything))
}
