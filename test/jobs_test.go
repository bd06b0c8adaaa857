package test

// This file runs the example job scripts, each on the cluster that its #REHEARSE line describes.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJobScripts(t *testing.T) {
	need(t, "flock")
	scripts, _ := filepath.Glob("jobs/*.sh")
	if len(scripts) == 0 {
		t.Fatal("found no job script")
	}
	for _, path := range scripts {
		name := strings.TrimSuffix(path, ".sh")
		t.Run(filepath.Base(name), func(t *testing.T) {
			script, want := jobsRead(t, path), jobsRead(t, name+".out")
			_, rest, _ := strings.Cut(script, "#REHEARSE ")
			cluster, _, _ := strings.Cut(rest, "\n")
			jobsExpect(t, cluster, script, want)
		})
	}
}

func jobsRead(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func jobsExpect(t *testing.T, cluster, script, want string) {
	t.Helper()
	if got := runScript(t, []string{"GLAUNCH_CLUSTER=" + cluster}, script); got.stdout != want || got.status != 0 {
		t.Errorf("status %d, and printed\n%s\nwant\n%s\nstandard error:\n%s", got.status, got.stdout, want, got.stderr)
	}
}
