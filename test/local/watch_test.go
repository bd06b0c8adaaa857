package local

// This file looks inside running steps, with the scripts of watch/.

import (
	"path/filepath"
	"runtime"
	"testing"

	"glaunch/test/harness"
)

func TestWatchScripts(t *testing.T) {
	harness.Slow(t)
	harness.Need(t, "cc", "jq", "eu-stack", "taskset", "python3", "ps")
	if runtime.NumCPU() < 2 {
		t.Skip("needs two CPUs")
	}
	here, _ := filepath.Abs(".")
	for _, name := range []string{"ranks", "stall", "cause", "report", "gpus", "farm"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := append(gpuStandIn(t), "LAB="+here+"/../lab", "WATCH="+here+"/watch", "OMP_NUM_THREADS=1")
			got := harness.Run(t, env, `cc -g -fopenmp -o threads "$WATCH/threads.c" && bash "$WATCH/`+name+`.sh"`)
			harness.ExpectChecks(t, got.Stdout+got.Stderr)
		})
	}
}
