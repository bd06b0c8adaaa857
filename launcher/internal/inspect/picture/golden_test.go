package picture

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/options"
)

const repository = "../../../.."

var update = flag.Bool("update", false, "rewrite the golden pictures and docs/binding.svg")

func expectGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must(os.ReadFile(path))), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run go test ./launcher/internal/inspect/picture -update\n%s", path, diff)
	}
}

// planned places a command line, given a job's variables as lines of NAME=value.
func planned(cluster, variables, args string, usage engine.Usage) Scene {
	invocation := must(options.Parse(strings.Fields(args+" app"), func(name string) (string, bool) {
		_, rest, found := strings.Cut("\n"+variables, "\n"+name+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return value, found
	}))
	job, requests := must(allocation.Described(cluster)), []engine.Request{invocation.Components[0].Request}
	plan := must(engine.Place(job, requests, usage))
	return Scene{job, usage, plan, engine.Explain(job, requests, plan)}
}

// unexplained keeps the engine's wording, which has its own tests, out of a golden picture.
func unexplained(scene Scene) Scene {
	scene.Explanation = engine.Explanation{}
	return scene
}

func TestGoldenPicturesOfTheRecordedJobs(t *testing.T) {
	clusters := must(filepath.Glob(repository + "/test/cases/*/cluster.json"))
	if len(clusters) == 0 {
		t.Fatal("no cases")
	}
	for _, cluster := range clusters {
		folder, pictures := filepath.Dir(cluster), ""
		for _, args := range []string{"", "-N1 -n2 --cpu-bind=auto"} {
			scene := planned(cluster, string(must(os.ReadFile(folder+"/job.env"))), args, engine.Usage{})
			pictures += strings.TrimSpace("$ glaunch --dry-run "+args) + " app\n" + drawn(t, unexplained(scene)) + "\n"
		}
		expectGolden(t, "testdata/"+filepath.Base(folder)+".txt", pictures)
	}
}

func TestGoldenPicturesOf256CPUs(t *testing.T) {
	for name, args := range map[string]string{"gpus": "-n16 --cpu-bind=auto", "threads": "-n512", "shared": "-n512 --cpu-bind=cores"} {
		scene := planned("nodes=2,sockets=2,cores=64,threads=2,numa=4,gpus=8", "", args, engine.Usage{})
		expectGolden(t, "testdata/256-"+name+".txt", drawn(t, unexplained(scene)))
	}
}

func TestGoldenPicturesOfEveryState(t *testing.T) {
	expectGolden(t, "testdata/states.txt", drawn(t, crowded()))
	expectGolden(t, "testdata/states.ansi", shown(t, options.DryRunPicture, crowded(), Style{Color: true}))
	expectGolden(t, "testdata/states.svg", shown(t, options.DryRunSVG, crowded(), Style{}))
}

func TestTheManualsPictureIsCurrent(t *testing.T) {
	scene := planned("nodes=2,sockets=2,cores=8,threads=2,gpus=4", "", "-N2 -n8 -c6 --gpus-per-task=1", engine.Usage{})
	expectGolden(t, repository+"/docs/binding.svg", shown(t, options.DryRunSVG, scene, Style{}))
}
