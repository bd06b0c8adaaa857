package history

import (
	"bytes"
	"os"
	"slices"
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
	return record
}

func TestWholeRecordsSurviveAmongTornOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file []byte
		var want []Record
		for torn := false; len(want) < 4; torn = !torn && rapid.Bool().Draw(t, "torn") {
			record := drawRecord(t)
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
		if got, err := Read(bytes.NewReader(file)); err != nil || !cmp.Equal(want, got) {
			t.Fatal(err, cmp.Diff(want, got))
		}
	})
}

func TestAnEditorsHabitsChangeNothing(t *testing.T) {
	got, err := Read(strings.NewReader("\ufeff{\"v\":1,\"step\":1} \r\n\r\n  {\"v\":1,\"step\":2,\"later\":0}\r\n{\"step\": 3, \"v\": 1}"))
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
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestSummaryCountsOverlappingStepsOnlyAsComputing(t *testing.T) {
	start := time.Unix(1000, 0)
	summaries := Summarize([]Record{
		{Job: "a", JobCPUs: 4, JobGPUs: 2, Started: start.Add(5 * time.Second), RunSeconds: 5, CPUs: 4, GPUs: 1, CPUSeconds: 8, Status: 1},
		{Job: "b", JobCPUs: 1, Started: start},
		{Job: "a", JobCPUs: 4, JobGPUs: 2, Started: start, RunSeconds: 10, CPUs: 4, GPUs: 2, CPUSeconds: 4, Overlap: true},
	})
	a, b := &summaries[0], &summaries[1]
	got := []float64{float64(a.Steps), float64(a.Failed), a.CPUsHeld(), a.CPUsUsed(), a.GPUsHeld(), b.CPUsHeld()}
	if want := []float64{2, 1, 0.5, 0.3, 0.25, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLargestRankIsNamedWithItsNode(t *testing.T) {
	var usage protocol.Usage
	usage.Add(2, "n2", time.Second, 300)
	usage.Add(1, "n1", time.Second, 300)
	usage.Add(0, "n1", time.Second, 100)
	var got Record
	got.SetUsage(usage)
	if want := (Record{CPUSeconds: 3, PeakMemoryKB: 300, SummedPeakKB: 700, LargestRank: new(1), LargestNode: "n1"}); !cmp.Equal(want, got) {
		t.Error(cmp.Diff(want, got))
	}
}

// The first release wrote this file, before the ranks' figures were added.
func TestTheFirstReleasesFileOpensWhole(t *testing.T) {
	const path = "testdata/version-1.jsonl"
	records, err := ReadFile(path)
	var again []byte
	for index := range records {
		again = append(again, records[index].line()...)
	}
	if written, _ := os.ReadFile(path); err != nil || len(records) != 3 || !bytes.Equal(again, written) {
		t.Errorf("%v; read back as\n%s", err, again)
	}
}

func FuzzRead(f *testing.F) {
	f.Add((&Record{Name: "\xff\x1b"}).line())
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _ := Read(bytes.NewReader(file))
		for _, record := range records {
			if record.Version != Version {
				t.Fatalf("read format %d", record.Version)
			}
		}
	})
}
