package mpi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/pmi"
)

func TestTheUniverseIsWhatCanBeSpawned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(most int, name string) int { return rapid.IntRange(1, most).Draw(t, name) }
		job, err := allocation.Described(fmt.Sprintf("nodes=%d,cores=%d,threads=%d", draw(3, "nodes"), draw(8, "cores"), draw(2, "threads")))
		if err != nil {
			t.Fatal(err)
		}
		parent := engine.Request{
			Tasks: engine.Count{Value: draw(3, "tasks")}, CPUsPerTask: engine.Count{Value: draw(3, "width")},
			Hint: rapid.SampledFrom([]engine.Hint{0, engine.HintNoMultithread}).Draw(t, "hint"),
		}
		plan, err := engine.Place(job, []engine.Request{parent}, engine.Usage{})
		if err != nil {
			return
		}
		fits := func(ranks int) bool {
			_, err := engine.Place(job, []engine.Request{resourcesFor(&parent, ranks)}, engine.Usage{Held: holdings(&plan)})
			return ranks == 0 || err == nil
		}
		if more := universe(&job, &plan, &parent) - plan.Tasks; !fits(more) || fits(more+1) {
			t.Fatalf("the universe has room for %d more ranks; that many fit: %t", more, fits(more))
		}
	})
}

func TestRequestForSpawnedRanks(t *testing.T) {
	job, _ := allocation.Described("nodes=3,cores=4")
	caller := &step.Caller{Host: "n3", Env: []string{"PATH=/bin", options.MpiexecVariable + "=" + options.Mpiexec{Settings: 1}.String()}}
	parent := step.NewRequest(&options.Invocation{Components: []options.Component{{Command: []string{"env", "A=1", "B=2", "app"}, Dir: "/parent"}}})
	program := pmi.Program{Command: []string{"child"}, Ranks: 5, Host: "n2.lab:2, localhost", Path: "/p", Env: []string{"C=3", "SLURM_NTASKS=1"}}
	request, err := requestFor(parent, caller, []pmi.Program{program}, &job)
	if err != nil {
		t.Fatal(err)
	}
	c := request.Components[0]
	got := strings.Join(slices.Concat(c.Request.Hosts, c.Variables, []string{c.Dir}), " ")
	if want := "n2 n2 n3 n2 n2 A=1 C=3 PATH=/p:/bin /parent"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, bad := range []pmi.Program{{Ranks: 0}, {Ranks: 1 << 30}, {Ranks: 1, Host: "n4"}, {Ranks: 1, Host: "n1:0"}} {
		bad.Command = program.Command
		if _, err := requestFor(parent, caller, []pmi.Program{bad}, &job); err == nil {
			t.Errorf("%+v was taken", bad)
		}
	}
}
