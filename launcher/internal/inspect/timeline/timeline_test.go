package timeline

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"glaunch/launcher/internal/ledger/history"
)

func record(id int, nodes string, cpus int, start, wait, run float64, command ...string) history.Record {
	return history.Record{
		Job: "job 4711", Step: id, Nodes: nodes, CPUs: cpus, JobCPUs: 24, Command: command,
		Started: time.Unix(1e9, int64(start*1e9)), WaitSeconds: wait, RunSeconds: run,
	}
}

// draw returns the page, and all the text that a viewer finds in it.
func draw(t interface{ Fatal(...any) }, records []history.Record, nodes ...string) (svg, words string) {
	var pointers []*history.Record
	for index := range records {
		pointers = append(pointers, &records[index])
	}
	var out bytes.Buffer
	if err := Write(&out, pointers, nodes); err != nil {
		t.Fatal(err)
	}
	svg = out.String()
	for decoder := xml.NewDecoder(&out); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return svg, words
		} else if err != nil {
			t.Fatal(err)
		}
		if data, ok := token.(xml.CharData); ok && len(words) < 1<<16 {
			words += string(data) + "|"
		}
	}
}

func TestAJobShowsItsWaitsFailuresAndGaps(t *testing.T) {
	records := []history.Record{
		record(0, "n[1-2]", 16, 0, 0, 100, "./mesh"), record(1, "n1", 4, 100, 80, 100, "./solve"), record(2, "n2", 8, 300, 0, 100, "</text><script>&\x1b"),
	}
	records[1].Status = 3
	_, words := draw(t, records, "n1", "n2", "n3")
	for _, want := range []string{"job 4711: 3 steps, 1 failed, in 6:40", "|step 1 waited 1:20|", "|1 solve (status 3)|", "|idle 1:40|", "|n3|", `</text><script>&\x1b`} {
		if !strings.Contains(words, want) {
			t.Errorf("no %q in %s", want, words)
		}
	}
	if _, words := draw(t, nil); !strings.Contains(words, "No step") {
		t.Error(words)
	}
}

func TestManyShortStepsMergeButFailuresStay(t *testing.T) {
	var records []history.Record
	for id := range 50000 {
		records = append(records, record(id, fmt.Sprint("n", id%3), 8, float64(id/3), 0, 1, "./item"))
	}
	records[31337].Status = 1
	if svg, words := draw(t, records); len(svg) > 50<<10 || !strings.Contains(words, "step 31337: ./item") {
		t.Errorf("%d bytes: %.2000s", len(svg), words)
	}
}

func TestStepsThatRunTogetherNeverShareRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(0, 9)
		var records []history.Record
		var pointers []*history.Record
		for id := range rapid.IntRange(1, 12).Draw(t, "steps") {
			nodes := rapid.SampledFrom([]string{"n1", "n[1-2]", "n[1-100]", "", "n["}).Draw(t, "nodes")
			next := record(id, nodes, small.Draw(t, "cpus"), float64(small.Draw(t, "start")), float64(small.Draw(t, "wait")), float64(small.Draw(t, "run")))
			records, pointers = append(records, next), append(pointers, &next)
		}
		draw(t, records)
		l, waited := layOut(pointers, nil), 0.0
		heldUntil := map[[2]int]float64{}
		for _, s := range l.steps {
			waited += s.WaitSeconds
			for _, p := range s.places {
				for cpu := p.first; cpu < p.first+p.count; cpu++ {
					if heldUntil[[2]int{p.row, cpu}] > s.start || cpu >= l.rows[p.row].cpus {
						t.Fatalf("step %d got %+v", s.Step, p)
					}
					heldUntil[[2]int{p.row, cpu}] = s.end
				}
			}
		}
		for _, count := range l.waiting(7) {
			waited -= count * l.length / 7
		}
		if math.Abs(waited) > 1e-6 {
			t.Fatalf("the curve is off by %g seconds of waiting", waited)
		}
	})
}
