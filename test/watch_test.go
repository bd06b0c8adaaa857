package test

// This file looks inside running steps, with the scripts of test/watch and a hung MPI program in the lab.

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func watchExpect(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, "FAILED") || !strings.Contains(output, "all checks ran\n") {
		t.Error(output)
	}
}

func TestWatchScripts(t *testing.T) {
	slow(t)
	need(t, "cc", "jq", "eu-stack", "taskset")
	if runtime.NumCPU() < 2 {
		t.Skip("needs two CPUs")
	}
	here, _ := filepath.Abs(".")
	for _, name := range []string{"ranks", "stall", "report", "gpus", "farm"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := append(gpuStandIn(t), "LAB="+here+"/lab", "WATCH="+here+"/watch", "OMP_NUM_THREADS=1")
			got := runScript(t, env, `cc -g -fopenmp -o threads "$WATCH/threads.c" && bash "$WATCH/`+name+`.sh"`)
			watchExpect(t, got.stdout+got.stderr)
		})
	}
}

func TestStacksUnderYama(t *testing.T) {
	needVM(t)
	need(t, "eu-stack", "setpriv")
	t.Parallel()
	got := slurm22.run(t, labLimit, nil, `cp "$PROJECT/test/watch/yama.sh" . && chmod a+r yama.sh && ./numa-vm 1 1 1 env LAB="$LAB" bash yama.sh`)
	watchExpect(t, got.stdout+got.stderr)
}

func TestLabHang(t *testing.T) {
	need(t, "mpicc.mpich", "eu-stack", "py-spy", "jq", "/usr/lib/python3/dist-packages/mpi4py")
	labChecksOn(t, []slurmRelease{slurm22}, "-N 3", "hang")
}

func TestLabPeakMemory(t *testing.T) {
	need(t, "jq")
	labChecksOn(t, []slurmRelease{slurm22}, "-N 1", "peak-memory")
}
