package farm

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/step"

	"pgregory.net/rapid"
)

func printCommand(r fakeStep) step.Result {
	must(fmt.Fprintf(r.Stdout, "%q\n", r.Request.Components[0].Command[1:]))
	return exit(0)
}

func runTable(t *testing.T, line, table string) farmResult {
	return newBed(t, cluster(1, 1), "--table LIST "+line, table, printCommand).run()
}

func TestCellsAreLiteral(t *testing.T) {
	got := runTable(t, "app {n}{N} {{{t}}} {t:stem}", "n,N,t\n{N},$(x),5\" %j\n1,2,\"two\nlines.x\"\n")
	if want := `["{N}$(x)" "{5\" %j}" "5\" %j"]` + "\n" + `["12" "{two\nlines.x}" "two\nlines"]` + "\n"; got.stdout != want {
		t.Errorf("got %s%s", got.stdout, got.stderr)
	}
}

func TestBadTablesNameTheLineAndStartNothing(t *testing.T) {
	for _, c := range [][3]string{
		{"app {n} {title2}", "title\nname,n\na,1\n", "no column {title2}; line 2 has name, n"},
		{"app {name:root}", "name\na\n", ":base, :stem or :dir"},
		{"app {}", "name\na\n", "{{ and }}"},
		{"app {name}", "\n\n", "it is empty"},
		{"app {name}", "Name,NAME\na,b\n", "columns 1 and 2 are both {name}"},
		{"app {name}", "title\nname,n\na,1\n\nb\n", "line 5 has 1 cell, but the header on line 2 has 2"},
		{"app {name}", "name;n\na;1\nb;2;3\n", "line 3 has 3 cells"},
		{"app {name}", "title\nn,name\n1,a\n2,\"b\n3,c\n", "line 4: a cell that starts with a quote"},
		{"app {name}", "n\x00a\x00", "UTF-16"},
		{"-n {n} app", "n\n1\nmany\n", `item 2 (line 3: "n=many"): -n many: give a whole number`},
		{"-n1 -t {t} app {x}", "t,x\n1,a\n,b\n", `line 3: "x=b"): -t ""`},
		{"-n1 -c {c} app", "c\n1\n1\n2\n", `item 3 (line 4: "c=2")`},
		{"-n1 --mem {m} app", "m\n1G\n", `item 1 (line 2`},
	} {
		runTable(t, c[0], c[1]).expect(t, 1, "", c[2])
	}
}

func TestResumeFollowsARowsContent(t *testing.T) {
	line := "--resume --joblog=" + fileWith(t, "") + " app {a}"
	runTable(t, line, "a,b\n1,x\n2,y\n").expect(t, 0, "a=1 b=x a=2 b=y", "")
	runTable(t, line, "a,b\n3,z\n2,y\n1,changed\n").expect(t, 0, "a=1 b=changed a=3 b=z", "1 done before")
}

// schedule runs rows of cores and seconds, and returns the second at which each started.
func schedule(t *testing.T, nodes, cores int, rows [][2]int) (starts []int) {
	table := "cores,seconds\n"
	for _, row := range rows {
		table += fmt.Sprintf("%d,%d\n", row[0], row[1])
	}
	starts = make([]int, len(rows))
	synctest.Test(t, func(t *testing.T) {
		var mutex sync.Mutex
		begin := time.Now()
		newBed(t, cluster(nodes, cores), "--table LIST -n1 -c {cores} app", table, func(r fakeStep) step.Result {
			mutex.Lock()
			starts[r.Item.Number-1] = int(time.Since(begin) / time.Second)
			mutex.Unlock()
			time.Sleep(time.Duration(rows[r.Item.Number-1][1]) * time.Second)
			return exit(0)
		}).run().expect(t, 0, "*", fmt.Sprint(len(rows), " succeeded"))
	})
	return starts
}

func TestSmallRowsFillTheGapsWithoutStarvingLargeOnes(t *testing.T) {
	rows := append([][2]int{{6, 10}, {8, 10}}, slices.Repeat([][2]int{{1, 3}}, 10)...)
	if got, want := schedule(t, 1, 8, rows), []int{0, 12, 0, 0, 3, 3, 6, 6, 9, 9, 22, 22}; !slices.Equal(got, want) {
		t.Errorf("the rows start at %v, want %v", got, want)
	}
}

// On one node, a row starts at the latest when all earlier rows have ended, and one wave of later ones.
func TestNoRowIsPassedByMoreThanOneWave(t *testing.T) {
	const longest = 5
	rapid.Check(t, func(r *rapid.T) {
		rows := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) [2]int {
			return [2]int{rapid.IntRange(1, 4).Draw(r, "cores"), rapid.IntRange(1, longest).Draw(r, "seconds")}
		}), 1, 30).Draw(r, "rows")
		ended := 0
		for index, start := range schedule(t, 1, 4, rows) {
			if start > ended+longest {
				r.Fatalf("row %d starts at %d, though those above it ended at %d", index+1, start, ended)
			}
			ended = max(ended, start+rows[index][1])
		}
	})
}
