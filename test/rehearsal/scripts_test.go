package rehearsal

// This file runs folders of scripts, and compares what each prints with the .out file beside it.

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/test/harness"
)

func TestDryRun(t *testing.T) { runFolder(t, "dryrun") }

func TestFarm(t *testing.T) { runFolder(t, "farm") }

func TestJobScripts(t *testing.T) {
	harness.Need(t, "flock")
	runFolder(t, "jobs")
}

// runFolder runs a script with a #REHEARSE line on the cluster that the line describes.
func runFolder(t *testing.T, folder string) {
	scripts, _ := filepath.Glob(folder + "/*.sh")
	if len(scripts) == 0 {
		t.Fatalf("no scripts in %s", folder)
	}
	for _, path := range scripts {
		name := strings.TrimSuffix(path, ".sh")
		t.Run(filepath.Base(name), func(t *testing.T) {
			script := harness.ReadFile(t, path)
			_, rest, _ := strings.Cut(script, "#REHEARSE ")
			cluster, _, _ := strings.Cut(rest, "\n")
			expectOutput(t, cluster, script, harness.ReadFile(t, name+".out"))
		})
	}
}

func expectOutput(t *testing.T, cluster, script, want string) {
	t.Helper()
	var env []string
	if cluster != "" {
		env = []string{"GLAUNCH_CLUSTER=" + cluster}
	}
	got := harness.Run(t, env, script)
	if diff := cmp.Diff(want, got.Stdout); diff != "" || got.Status != 0 {
		t.Errorf("status %d, stdout (-want +got):\n%s\nstderr:\n%s", got.Status, diff, got.Stderr)
	}
}
