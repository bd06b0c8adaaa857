package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// showRunsScripts runs each script of a folder, and compares what it prints with the .out file beside it.
func showRunsScripts(t *testing.T, folder string) {
	scripts, err := filepath.Glob(folder + "/*.sh")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", folder, err)
	}
	for _, path := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sh"), func(t *testing.T) {
			got := runScript(t, nil, showFile(t, path))
			if diff := cmp.Diff(showFile(t, strings.TrimSuffix(path, ".sh")+".out"), got.stdout); diff != "" || got.status != 0 {
				t.Errorf("status %d, stdout (-want +got):\n%s\nstderr:\n%s", got.status, diff, got.stderr)
			}
		})
	}
}

func showFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFarm(t *testing.T) { showRunsScripts(t, "farm") }

func TestLabFarm(t *testing.T) { labChecks(t, "-N 2", "farm") }
