package history

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"glaunch/launcher/internal/protocol"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func drawRecord(t *rapid.T) Record {
	text, count := rapid.OneOf(rapid.String(), rapid.Just(opening+"1}")), rapid.IntRange(0, 1<<30)
	seconds := func() float64 { return float64(count.Draw(t, "eighths")) / 8 }
	record := Record{
		Version: Version, Job: text.Draw(t, "job"), Step: count.Draw(t, "step"), Name: text.Draw(t, "name"),
		Command: rapid.SliceOfN(text, 1, 3).Draw(t, "command"), Nodes: "n[1-2]", Tasks: 1, CPUs: 2, GPUs: 3, MemoryMB: 4,
		Overlap: rapid.Bool().Draw(t, "overlap"), Started: time.Unix(int64(count.Draw(t, "start")), 5), WaitSeconds: seconds(),
		RunSeconds: seconds(), CPUSeconds: seconds(), PeakMemoryKB: 6, Status: 7, Lost: rapid.Bool().Draw(t, "lost"), JobCPUs: 8, JobGPUs: 9,
		TimeLimitSeconds: seconds(), Ending: rapid.SampledFrom([]protocol.Ending{"", protocol.TimedOut}).Draw(t, "ending"),
	}
	if rapid.Bool().Draw(t, "handed over") {
		record.HandedOver, record.SlurmStep = true, new(count.Draw(t, "Slurm's step"))
	}
	if rapid.Bool().Draw(t, "measured") {
		record.SummedPeakKB, record.LargestRank, record.LargestNode = 10, new(count.Draw(t, "rank")), text.Draw(t, "node")
	}
	if rapid.Bool().Draw(t, "several tasks") {
		record.SystemSeconds, record.MostCPU, record.LeastMemory = new(seconds()), &Extreme{seconds(), 1, opening}, &Extreme{12, 0, "n1"}
	}
	record.Running, record.Unkept = rapid.Bool().Draw(t, "running"), rapid.Bool().Draw(t, "unkept")
	return record
}

func everything(*Record) bool { return true }

func indexText(text []byte) (*Log, error) {
	files, err := Spool(func(to *os.File) error {
		_, err := to.Write(text)
		return err
	})
	if err != nil {
		return nil, err
	}
	return Index(files, everything)
}

func readText(text []byte) (records []Record, err error) {
	log, err := indexText(text)
	if err != nil {
		return nil, err
	}
	for record := range log.AsWritten() {
		records = append(records, *record)
	}
	return records, log.Close()
}

// describe reads as "0:mesh=3 1:solver=running".
func describe(records iter.Seq[*Record]) string {
	var words []string
	for r := range records {
		status := strconv.Itoa(r.Status)
		if !r.HasStatus() {
			status = "running"
		}
		words = append(words, fmt.Sprintf("%d:%s=%s", r.Step, r.Name, status))
	}
	return strings.Join(words, " ")
}

func TestEachStepCountsOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var records []Record
		var want []string
		for id := range rapid.IntRange(1, 6).Draw(t, "steps") {
			start := Record{Step: id, Started: time.Unix(100, int64(id)), WaitSeconds: 0.1234567, Running: true}
			end := start // placed again, after a longer wait
			end.Started, end.WaitSeconds, end.Running, end.Status = start.Started.Add(time.Second), 1.1234567, false, 3
			ends := rapid.IntRange(0, 2).Draw(t, "ends")
			records = append(append(records, start, start), slices.Repeat([]Record{end}, ends)...)
			want = append(want, fmt.Sprintf("%d:=%s", id, []string{"running", "3", "3"}[ends]))
		}
		log, err := indexText(lines(rapid.Permutation(records).Draw(t, "order")))
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(log.ByStep()); got != strings.Join(want, " ") || log.Close() != nil {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestTheRunsOfARequeuedJobStayApartInOneFile(t *testing.T) {
	log, err := indexText(lines([]Record{
		{Name: "hung", Started: time.Unix(1, 0), Running: true}, {Step: 1, Name: "old", Started: time.Unix(2, 0)},
		{Name: "new", Started: time.Unix(9, 0), Running: true}, {Name: "new", Started: time.Unix(9, 0), Status: 4},
	}))
	if err != nil {
		t.Fatal(err)
	}
	earlier := *log
	earlier.entries = slices.Clone(log.entries)
	log.DropEarlierRuns()
	if got := describe(earlier.AsWritten()) + ", " + describe(log.ByStep()); got != "0:hung=running 1:old=0 0:new=4, 0:new=4" {
		t.Error(got)
	}
}

func TestALongHistoryIsNotHeldInMemory(t *testing.T) {
	const steps = 20_000
	records := make([]Record, steps)
	for id := range records {
		records[id] = Record{Step: id, Job: "job 7", Command: []string{strings.Repeat("x", 100)}}
	}
	text := lines(records)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	log, err := indexText(text)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if each := (int64(after.HeapAlloc) - int64(before.HeapAlloc)) / steps; err != nil || each > 50 || len(log.entries) != steps {
		t.Errorf("%d bytes for each step; %v", each, err)
	}
	runtime.KeepAlive(text)
}

func TestWholeRecordsSurviveAmongTornOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file []byte
		var want []Record
		for torn := false; len(want) < 4; torn = !torn && rapid.Bool().Draw(t, "torn") {
			record := drawRecord(t)
			record.Step = len(want)
			line := record.line()
			if bytes.ContainsFunc(line[:len(line)-1], unicode.IsControl) {
				t.Fatalf("%q has a control character", line)
			}
			if torn {
				line = line[:rapid.IntRange(len(opening), len(line)-2).Draw(t, "cut")]
			} else {
				want = append(want, record)
			}
			file = append(file, line...)
		}
		file = append(file, want[0].line()[:rapid.IntRange(0, 50).Draw(t, "tail")]...)
		if got, err := readText(file); err != nil || !cmp.Equal(want, got) {
			t.Fatal(err, cmp.Diff(want, got))
		}
	})
}

func TestAnEditorsHabitsChangeNothing(t *testing.T) {
	got, err := readText([]byte("\ufeff{\"v\":1,\"step\":1} \r\n\r\n  {\"v\":1,\"step\":2,\"later\":0}\r\n{\"step\": 3, \"v\": 1}"))
	if want := []Record{{Version: 1, Step: 1}, {Version: 1, Step: 2}, {Version: 1, Step: 3}}; err != nil || !cmp.Equal(want, got) {
		t.Fatal(err, cmp.Diff(want, got))
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\nStep,Status\n":       "line 2 is not a step's record",
		`{"nodes": []}`:         "line 1 is not a step's record",
		`{"v":2,"step":"new"}`:  "line 1 has format 2",
		`{"v":1,"step":"text"}`: "line 1 is damaged",
		`{"v":1,"step":1,}`:     "line 1 is damaged",
	} {
		if _, err := readText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestSummaryCountsOverlappingStepsOnlyAsComputing(t *testing.T) {
	start := time.Unix(1000, 0)
	summaries := Summarize(slices.Values([]*Record{
		{Job: "a", JobCPUs: 4, JobGPUs: 2, Started: start.Add(5 * time.Second), RunSeconds: 5, CPUs: 4, GPUs: 1, CPUSeconds: 8, Status: 1},
		{Job: "b", JobCPUs: 1, Started: start},
		{Job: "a", JobCPUs: 4, JobGPUs: 2, Started: start, RunSeconds: 10, CPUs: 4, GPUs: 2, CPUSeconds: 4, Overlap: true},
	}))
	a, b := &summaries[0], &summaries[1]
	got := []float64{float64(a.Steps), float64(a.Failed), a.CPUsHeld(), a.CPUsUsed(), a.GPUsHeld(), b.CPUsHeld()}
	if want := []float64{2, 1, 0.5, 0.3, 0.25, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheExtremeRanksAreNamedWithTheirNodes(t *testing.T) {
	var usage protocol.Usage
	usage.Add("n2", protocol.TaskExit{Rank: 2, CPUTime: 2 * time.Second, SystemTime: time.Second, PeakMemoryKB: 300})
	usage.Add("n1", protocol.TaskExit{Rank: 1, CPUTime: time.Second, PeakMemoryKB: 300})
	usage.Add("n1", protocol.TaskExit{Rank: 0, CPUTime: time.Second, PeakMemoryKB: 100})
	var got, partly Record
	got.SetUsage(usage)
	want := Record{
		CPUSeconds: 4, SystemSeconds: new(1.0), PeakMemoryKB: 300, SummedPeakKB: 700, LargestRank: new(1), LargestNode: "n1",
		MostCPU: &Extreme{2, 2, "n2"}, LeastCPU: &Extreme{1, 0, "n1"}, LeastMemory: &Extreme{100, 0, "n1"},
	}
	if !cmp.Equal(want, got) {
		t.Error(cmp.Diff(want, got))
	}
	usage.Add("n2", protocol.TaskExit{Rank: 3})
	partly.SetUsage(usage)
	want.LeastMemory, want.LeastCPU = nil, &Extreme{0, 3, "n2"}
	if !cmp.Equal(want, partly) {
		t.Error("with a rank that was not measured:", cmp.Diff(want, partly))
	}
}

// The first release wrote this file, before the ranks' figures were added.
func TestTheFirstReleasesFileOpensWhole(t *testing.T) {
	const path = "testdata/version-1.jsonl"
	written, _ := os.ReadFile(path)
	records, err := readText(written)
	if again := lines(records); err != nil || len(records) != 3 || !bytes.Equal(again, written) {
		t.Errorf("%v; read back as\n%s", err, again)
	}
}

func FuzzRead(f *testing.F) {
	f.Add((&Record{Name: "\xff\x1b"}).line())
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _ := readText(file)
		for _, record := range records {
			if record.Version != Version {
				t.Fatalf("read format %d", record.Version)
			}
		}
	})
}
