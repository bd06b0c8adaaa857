package ctl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

type fakeBoard struct {
	steps   []ledger.Step
	records []ledger.Record
	sent    []string
	onLook  func()
}

func (b *fakeBoard) History() (history.Files, error) {
	return history.Spool(func(to *os.File) error { return history.Append(fmt.Sprint("/proc/self/fd/", to.Fd()), b.records...) })
}

func (b *fakeBoard) Steps() ([]ledger.Step, error) {
	if b.onLook != nil {
		b.onLook()
	}
	return b.steps, nil
}

func (b *fakeBoard) Signal(id int, signal protocol.Signal) error {
	if id > 9 {
		return fmt.Errorf("no step %d", id)
	}
	b.sent = append(b.sent, fmt.Sprintf("%d:%d", id, signal.Number))
	return nil
}

func (b *fakeBoard) job() attached {
	node := engine.Node{Name: "n1", CPUs: idset.Range(0, 7), GPUs: idset.Of(0, 1), MemoryMB: 1000}
	other := node
	other.Name = "n2"
	return attached{id: "4711", allocation: engine.Allocation{Name: "job 4711", Nodes: []engine.Node{node, other}}, board: b}
}

func (b *fakeBoard) run(ctx context.Context, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = run(ctx, append([]string{"glaunchctl"}, args...), commands(func() (attached, error) { return b.job(), nil }, noneKept), &out, &errs)
	return out.String(), errs.String(), status
}

func (b *fakeBoard) expect(t *testing.T, want string, args ...string) {
	t.Helper()
	if got, stderr, status := b.run(t.Context(), args...); got != want || status != 0 {
		t.Errorf("%v gave status %d, %q and\n%s\nwant\n%s", args, status, stderr, got, want)
	}
}

func busyBoard() *fakeBoard {
	ago := time.Now().Add(-65 * time.Second)
	some := []engine.Holding{{Node: "n1", CPUs: idset.Range(0, 3), GPUs: idset.Of(1), MemoryMB: 200}}
	all := []engine.Holding{{Node: "n1", CPUs: idset.Range(0, 7)}, {Node: "n2", CPUs: idset.Range(0, 7)}}
	return &fakeBoard{steps: []ledger.Step{
		{ID: 0, State: ledger.Running, Name: "train", Command: []string{"./train", "a b"}, Holdings: some, Started: ago},
		{ID: 2, State: ledger.Running, Name: "\x1b[2J", Command: []string{"top", "\n"}, Holdings: all, Started: ago, Overlap: true},
		{ID: 1, State: ledger.Waiting, Name: "sum", Command: []string{"./sum"}, Holdings: all, Submitted: ago, WaitsFor: []int{0}},
	}}
}

func TestStepsTable(t *testing.T) {
	busyBoard().expect(t, `STEP  STATE    TIME  NODES   CPUS      GPUS   MEMORY  WAITS FOR  NAME     COMMAND
0     running  1:05  n1      4 (0-3)   1 (1)  200M    -          train    ./train 'a b'
2     overlap  1:05  n[1-2]  16 (0-7)  -      -       -          \x1b[2J  top '\n'
1     waiting  1:05  n[1-2]  16        -      -       0          sum      ./sum
job 4711: 2 running, 1 waiting; free: 12 of 16 CPUs, 3 of 4 GPUs, 1800 of 2000 MB
`, "steps")
}

func TestJSONIsAlwaysAnArray(t *testing.T) {
	(&fakeBoard{}).expect(t, "[]\n", "steps", "--json")
	(&fakeBoard{}).expect(t, "[]\n", "history", "--json")
	text, _, _ := busyBoard().run(t.Context(), "steps", "--json")
	var steps []map[string]any
	if err := json.Unmarshal([]byte(text), &steps); err != nil || len(steps) != 3 {
		t.Fatal(err, text)
	}
	if got, want := fmt.Sprint(steps[0]["nodes"], steps[2]["waits_for"], steps[2]["started"]), "[map[cpus:0-3 gpus:1 memory_mb:200 name:n1]] [0] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWatchLogsOnlyChanges(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	board, looks := busyBoard(), 0
	board.onLook = func() {
		if looks++; looks == 3 {
			board.steps = nil
			cancel()
		}
	}
	if text, _, status := board.run(ctx, "steps", "--watch", "--interval=0.05"); strings.Count(text, "job 4711:") != 2 || status != 0 {
		t.Errorf("status %d after\n%s", status, text)
	}
}

func TestWatchFitsTheTerminal(t *testing.T) {
	master, slave, err := pty.Open()
	if err != nil {
		t.Skip("needs a pseudo-terminal:", err)
	}
	job := busyBoard().job()
	err = errors.Join(pty.Setsize(master, &pty.Winsize{Rows: 9, Cols: 41}), newScreen(slave).show(&job.allocation, busyBoard().steps), slave.Close())
	var drawn strings.Builder
	_, _ = master.WriteTo(&drawn) // ends with EIO
	want := `job 4711: 2 running, 1 waiting; free: 12

n1  [####....] 4/8 CPUs  [#.] 1/2 GPUs
n2  [........] 0/8 CPUs  [..] 0/2 GPUs

STEP  STATE    TIME  NODES   CPUS      G
0     running  1:05  n1      4 (0-3)   1
... and 2 more
`
	if diff := cmp.Diff(want, strings.NewReplacer("\x1b[H", "", "\x1b[K\r", "", "\x1b[J", "").Replace(drawn.String())); diff != "" || errors.Join(err, master.Close()) != nil {
		t.Error(err, diff)
	}
}

func TestCancelSendsTheSignalToTheLatestStepFirst(t *testing.T) {
	for line, want := range map[string]string{
		"1 4711.3 1": "3:15 1:15", "--signal usr1 0,2": "2:10 0:10", "-s SIGKILL 0": "0:9", "-s 34 0": "0:34",
		"1 -s USR1 2": "2:10 1:10", "1 --signal=9": "1:9", "-sKILL 1": "1:9", "-s=9 1": "1:9", "-signal 9 1": "1:9", "1 -s 9 -- 2": "2:9 1:9",
	} {
		board := &fakeBoard{}
		board.expect(t, "", append([]string{"cancel"}, strings.Fields(line)...)...)
		if got := strings.Join(board.sent, " "); got != want {
			t.Errorf("cancel %s sent %s, want %s", line, got, want)
		}
	}
}

func TestCancelGoesOnPastMissingSteps(t *testing.T) {
	board := &fakeBoard{}
	_, stderr, status := board.run(t.Context(), "cancel", "1", "10", "11")
	if stderr != "glaunchctl: error: no step 11\nglaunchctl: error: no step 10\n" || status != 1 || len(board.sent) != 1 {
		t.Errorf("status %d, sent %v, said %q", status, board.sent, stderr)
	}
}

func TestBadCommandLinesGetOneErrorAndDoNothing(t *testing.T) {
	for line, want := range map[string]string{
		"stop": "no command", "--frob": "--help lists", "steps --frob": "glaunchctl steps --help", "steps 3": "no argument", "history x": "no argument",
		"steps --json -w": "leave one out", "steps -w --interval NaN": "from 0.05", "steps --interval 2": "needs --watch",
		"cancel": "name the steps", "cancel 1 x": `"x" is not`, "cancel 1 -s": "needs an argument", "cancel 1 -9": "not defined", "cancel -- -1": `"-1" is not`, "cancel 9.1": "another job",
		"cancel -s 0 1": "not a signal", "cancel -s NONE 1": "not a signal", "history -f /no/such": "no such file",
	} {
		board := &fakeBoard{}
		stdout, stderr, status := board.run(t.Context(), strings.Fields(line)...)
		if stdout != "" || status != 1 || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || board.sent != nil {
			t.Errorf("%s: status %d, printed %q, said %q, sent %v", line, status, stdout, stderr, board.sent)
		}
	}
}

func TestHistoryOfTheJobAndOfAFile(t *testing.T) {
	record := ledger.Record{Job: "job 4711", Name: "app", Command: []string{"./app"}, Nodes: "n1", CPUs: 4, GPUs: 1, JobCPUs: 8, JobGPUs: 4, Started: time.Unix(0, 0)}
	done, lost := record, record
	done.WaitSeconds, done.RunSeconds, done.CPUSeconds, done.PeakMemoryKB = 0.25, 100, 200, 2048
	lost.Step, lost.Lost, lost.Status, lost.RunSeconds = 1, true, 137, 50
	path := filepath.Join(t.TempDir(), "kept")
	if err := errors.Join(history.Append(path, done), history.Append(path, lost)); err != nil {
		t.Fatal(err)
	}
	const steps = `STEP  STATUS  NODES  CPUS  GPUS  WAIT   RUN     CPU TIME  PEAK MEMORY  NAME  COMMAND
0     0       n1     4     1     0.25s  1:40    3:20      2M           app   ./app
1     lost    n1     4     1     0.00s  50.00s  -         -            app   ./app
`
	const summary = "job 4711: 2 steps, 1 failed, in 1:40\n8 CPUs: 75% held, 25% computing\n4 GPUs: 38% held\n"
	(&fakeBoard{records: []ledger.Record{done, lost}}).expect(t, steps+summary, "history")
	(&fakeBoard{}).expect(t, summary, "history", "--summary", "--file", path)
}

func noneKept(func(*history.Record) bool) (*history.Log, error) { return nil, nil }

func TestAStepWithNoEndHasNoStatus(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kept")
	if err := history.Append(path, history.Record{Job: "job 1", Name: "hung", Running: true}); err != nil {
		t.Fatal(err)
	}
	for options, want := range map[string]string{"": "0     unfinished", "--json": `"status": null`, "--summary": "0 failed, 1 unfinished", "--svg": "unfinished"} {
		if out, _, _ := (&fakeBoard{}).run(t.Context(), strings.Fields("history -f "+path+" "+options)...); !strings.Contains(out, want) {
			t.Errorf("history %s lacks %q:\n%s", options, want, out)
		}
	}
}

func TestALongTableHasItsTitlesOnce(t *testing.T) {
	board := &fakeBoard{records: make([]history.Record, 2*alignedRows+1)}
	for id := range board.records {
		board.records[id].Step = id
	}
	if out, _, _ := board.run(t.Context(), "history"); strings.Count(out, "STEP") != 1 || strings.Count(out, "\n") != len(board.records)+3 {
		t.Errorf("got %d lines, with %d of titles", strings.Count(out, "\n"), strings.Count(out, "STEP"))
	}
}

func TestTheManPageNamesEveryCommandAndOption(t *testing.T) {
	page, err := os.ReadFile("../../docs/glaunchctl.1")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range commands(nil, nil) {
		names := []string{`.SS "` + command.Name}
		for _, flag := range command.VisibleFlags() {
			names = append(names, strings.ReplaceAll("--"+flag.Names()[0], "-", `\-`))
		}
		for _, name := range names {
			if !strings.Contains(string(page), name) {
				t.Errorf("the page lacks %s", name)
			}
		}
	}
}
