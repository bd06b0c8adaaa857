package picture

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/options"
)

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%s", part, text)
		}
	}
}

func withUUIDs(scene Scene) Scene {
	for id := range scene.Allocation.Nodes[0].Machine.GPUs {
		scene.Allocation.Nodes[0].Machine.GPUs[id].Token = fmt.Sprintf("GPU-%04d", id)
	}
	return scene
}

func TestJSONGoesByRankWithTokens(t *testing.T) {
	scene := withUUIDs(laidOut("nodes=2,cores=4,gpus=2", "0-1,3/0-1", "2"))
	scene.Plan.Nodes[0].Tasks[1].Rank, scene.Plan.Nodes[1].Tasks[0].Rank = 2, 1
	scene.Explanation.Reasons = []string{`"why"`}
	var got any
	if err := json.Unmarshal([]byte(shown(t, options.DryRunJSON, scene, Style{Color: true})), &got); err != nil {
		t.Fatal(err)
	}
	task := func(rank float64, node, cpus, gpus string) any {
		return map[string]any{"rank": rank, "node": node, "cpus": cpus, "gpus": gpus}
	}
	want := map[string]any{"reasons": []any{`"why"`}, "mistakes": []any{}, "tasks": []any{
		task(0, "n1", "0-1,3", "GPU-0000,GPU-0001"), task(1, "n2", "0-1,3", "GPU-0000,GPU-0001"), task(2, "n1", "2", ""), task(3, "n2", "2", ""),
	}}
	if diff := cmp.Diff(any(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestTable(t *testing.T) {
	scene := withUUIDs(laidOut("cores=4,gpus=2", "0-1,3/1", "2"))
	scene.Plan.Nodes[0].Tasks[0].Memory = ids("0")
	want := "RANK  NODE  CPUS   GPUS      MEMORY\n0     n1    0-1,3  GPU-0001  0\n1     n1    2      -         -\n"
	if diff := cmp.Diff(want, shown(t, options.DryRunTable, scene, Style{})); diff != "" {
		t.Error(diff)
	}
}

func TestThousandsOfAlikeNodesAreOneDrawing(t *testing.T) {
	scene := laidOut("nodes=8000,cores=4", "0-1", "2-3")
	scene.Allocation.Nodes[1].Machine = new(*scene.Allocation.Nodes[0].Machine) // equal, not the same
	scene.Plan.Nodes, scene.Plan.Tasks = scene.Plan.Nodes[:7990], 2*7990
	scene.Usage.Held = []engine.Holding{{Node: "n8000", CPUs: ids("1")}}
	got := drawn(t, scene)
	expectParts(t, got, "n[1-7990]: 7990 nodes alike", "n7990 has ranks 15978-15979", "n8000: no rank", ".  #  .  .",
		"Idle: n[7991-7999]", "... 15970 more ranks")
	if lines := strings.Count(got, "\n"); lines > 35 {
		t.Errorf("%d lines:\n%s", lines, got)
	}
}

func TestUnlikeNodesAreCutShort(t *testing.T) {
	scene := laidOut("nodes=8000,cores=16", "15")
	for index := range scene.Allocation.Nodes {
		scene.Allocation.Nodes[index].CPUs = idset.FromWords([]uint64{1<<15 | uint64(index)})
	}
	expectParts(t, drawn(t, scene), "\nn6: rank 5\n", "Not drawn: 7994 more nodes with ranks, in 7994 layouts: n[7-8000]")
}

func TestComponentsOnOneNodeShareItsDrawing(t *testing.T) {
	scene := laidOut("nodes=2,cores=2", "0")
	scene.Plan.Nodes[1].Index, scene.Plan.Nodes[1].Tasks[0].CPUs = 0, ids("1")
	expectParts(t, drawn(t, scene), "n1: ranks 0-1", "CPU 0-1   0  1", "Idle: n2")
}

func TestGPUsStandInTheSmallestPartThatHoldsTheirCPUs(t *testing.T) {
	scene := laidOut("sockets=2,cores=2,numa=2,gpus=3", "0/2")
	for id, near := range []string{"3", "0-1", ""} {
		scene.Allocation.Nodes[0].Machine.GPUs[id].Near = ids(near)
	}
	got := regexp.MustCompile(`[-+| \n]+`).ReplaceAllString(drawn(t, scene), " ")
	expectParts(t, got, "socket [GPU 1: idle] socket 1", "NUMA 3 CPU 3 . [GPU 0: idle] any socket [GPU 2: rank 0]")
}

func TestCoresOfUnequalThreadCounts(t *testing.T) {
	scene := laidOut("cores=3,threads=2", "0,3", "1", "2,5")
	scene.Allocation.Nodes[0].Machine.Cores[1].CPUs = ids("1")
	expectParts(t, drawn(t, scene), "CPU 0-2   0  1  2 |", "3,5   0     2 |")
}

func TestFailedWriteIsReported(t *testing.T) {
	full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer func() { _ = full.Close() }()
	if err := Show(full, options.DryRunJSON, crowded(), Style{}); err == nil {
		t.Error("no error")
	}
}

func randomScene(t *rapid.T) Scene {
	between := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "") }
	numa, gpus := between(1, 3), between(0, 9)
	cluster := fmt.Sprintf("sockets=%d,numa=%d,cores=%d,threads=%d,gpus=%d", between(1, 3), numa, numa*between(1, 24), between(1, 3), gpus)
	cpus := laidOut(cluster).Allocation.Nodes[0].CPUs.Len()
	tasks := make([]string, between(1, 40))
	for rank := range tasks {
		first := between(0, cpus-1)
		tasks[rank] = fmt.Sprintf("%d-%d/%s", first, min(first+between(0, 9), cpus-1), idset.Range(0, between(0, gpus)-1))
	}
	return laidOut(cluster, tasks...)
}

// readBack finds each CPU's label in a drawing, as a reader would.
func readBack(drawing string) map[int]string {
	labels := map[int]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| (?:NUMA \d+)? +(?:CPU )?([\d-]+) (.*)\|$`).FindAllStringSubmatch(drawing, -1) {
		for column, cpu := range ids(row[1]).IDs() {
			labels[cpu] = strings.Fields(row[2])[column]
		}
	}
	return labels
}

func TestEveryCPUShowsItsRank(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scene := randomScene(t)
		drawing := drawn(t, scene)
		labels := readBack(drawing)
		for cpu := range scene.Allocation.Nodes[0].CPUs.All() {
			on := slices.DeleteFunc(slices.Clone(scene.Plan.Nodes[0].Tasks), func(task engine.Task) bool { return !task.CPUs.Has(cpu) })
			got, right := labels[cpu], false
			switch len(on) {
			case 0:
				right = got == "."
			case 1:
				right = got == strconv.Itoa(on[0].Rank)
			default:
				right = got == fmt.Sprintf("%d+", on[0].Rank) || strings.Contains(drawing, fmt.Sprintf("  %s = ranks %d", got, on[0].Rank))
			}
			if !right {
				t.Fatalf("CPU %d shows %q for %v in\n%s", cpu, got, on, drawing)
			}
		}
	})
}

func TestAnyTextFitsAndStaysText(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[[0-9;]+m")
	rapid.Check(t, func(t *rapid.T) {
		scene, width := randomScene(t), rapid.IntRange(leastWidth, 200).Draw(t, "width")
		text := rapid.String().Draw(t, "text") + "<a>&]]>\x1b[2J\n\xff\uffff"
		scene.Allocation.Nodes[0].Name, scene.Explanation.Mistakes = text, []string{strings.Repeat(text, 9)}
		bare := shown(t, options.DryRunPicture, scene, Style{Width: width})
		for line := range strings.SplitSeq(bare, "\n") {
			if length(line) > width || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("at %d columns: %q", width, line)
			}
		}
		if painted := shown(t, options.DryRunPicture, scene, Style{true, width}); painted == bare || colour.ReplaceAllString(painted, "") != bare {
			t.Fatalf("colour should add colour and nothing else:\n%s", painted)
		}
		var page struct {
			A []string `xml:"text>a"`
		}
		if err := xml.Unmarshal([]byte(shown(t, options.DryRunSVG, scene, Style{})), &page); err != nil || len(page.A) > 0 {
			t.Fatalf("the SVG has elements %q, %v", page.A, err)
		}
	})
}

func TestStrides(t *testing.T) {
	for want, list := range map[string][]int{
		"": nil, "3": {3}, "0-2,7-8": {0, 1, 2, 7, 8}, "0,4,8": {0, 4, 8}, "0,2..6,9": {0, 2, 4, 6, 9}, "5,1-2": {5, 1, 2},
	} {
		if got := strides(list); got != want {
			t.Errorf("%v reads %q, want %q", list, got, want)
		}
	}
}

func BenchmarkMillionRanks(b *testing.B) {
	var tasks []string
	for core := range 128 {
		tasks = append(tasks, fmt.Sprintf("%d,%d", core, core+128))
	}
	scene := laidOut("nodes=8000,sockets=2,cores=64,threads=2", tasks...)
	for b.Loop() {
		if err := Show(io.Discard, options.DryRunPicture, scene, Style{}); err != nil {
			b.Fatal(err)
		}
	}
}
