package job

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

// envIn keeps Slurm's commands out of reach, and the state in a folder of the test's.
func envIn(t *testing.T) func(settings ...string) slurm.Env {
	state := t.TempDir()
	t.Setenv("PATH", t.TempDir())
	return func(settings ...string) slurm.Env {
		return func(name string) (string, bool) {
			for _, setting := range append(slices.Clip(settings), "GLAUNCH_STATE_DIR="+state) {
				if value, found := strings.CutPrefix(setting, name+"="); found {
					return value, true
				}
			}
			return "", false
		}
	}
}

func mustOpen(t *testing.T, env slurm.Env) *Job {
	t.Helper()
	j, err := Find(env, supervisor(), Launch)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAMadeUpIDIsNoSlurmJob(t *testing.T) {
	env := envIn(t)
	outer := mustOpen(t, env())
	inner := mustOpen(t, env("SLURM_JOB_ID="+outer.ID, "GLAUNCH_JOB_ID="+outer.ID))
	if inner.InSlurm || inner.StateDir != outer.StateDir {
		t.Errorf("%+v", inner)
	}
}

func TestEachRehearsedClusterHasItsOwnLedger(t *testing.T) {
	env := envIn(t)
	dirs := map[string]bool{}
	for _, cluster := range []string{"nodes=2,cores=2", "nodes=2,cores=4", "nodes=2,cores=2"} {
		dirs[mustOpen(t, env("GLAUNCH_CLUSTER="+cluster)).StateDir] = true
	}
	if len(dirs) != 2 {
		t.Error(dirs)
	}
}

func TestOnlyTheScriptLimitsThreads(t *testing.T) {
	env := envIn(t)
	const cluster, limit, nested = "GLAUNCH_CLUSTER=nodes=1,cores=2", "SLURM_THREADS_PER_CORE=1", "GLAUNCH_CPUS=0"
	var got []int
	for _, settings := range [][]string{{cluster, limit, nested}, {cluster, limit}, {cluster, nested}} {
		got = append(got, mustOpen(t, env(settings...)).Allocation.ThreadsPerCore)
	}
	if !slices.Equal(got, []int{0, 1, 1}) {
		t.Error(got)
	}
}

func TestANestedStepSeesTheWholeJob(t *testing.T) {
	env := envIn(t)
	job := []string{"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n1", "SLURMD_NODENAME=n1", "SLURM_MEM_PER_NODE=64", "CUDA_VISIBLE_DEVICES=2,3"}
	mustOpen(t, env(job...))
	node := mustOpen(t, env(append([]string{"CUDA_VISIBLE_DEVICES=3", "GLAUNCH_CPUS=0"}, job...)...)).Allocation.Nodes[0]
	if node.Name != "n1" || node.GPUs.Len() != 2 || node.MemoryMB != 64 {
		t.Errorf("%+v", node)
	}
}

func TestInspectWritesNothing(t *testing.T) {
	env := envIn(t)("SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n[1-3]", "SLURMD_NODENAME=n1", "SLURM_JOB_CPUS_PER_NODE=1(x3)")
	j, err := Find(env, supervisor(), Look)
	if err != nil || len(j.Allocation.Nodes) != 3 || j.Allocation.Nodes[2].CPUs.Len() != 1 {
		t.Fatal(j, err)
	}
	if entries, _ := os.ReadDir(env.Get("GLAUNCH_STATE_DIR")); len(entries) > 0 {
		t.Error(entries)
	}
}

func TestOnlyACallerInsideAOneNodeJobForksWithoutSrun(t *testing.T) {
	for _, place := range [][]string{
		{"SLURM_JOB_NODELIST=n[1-2]", "SLURMD_NODENAME=n1"},
		{"SLURM_JOB_NODELIST=" + slurm.Env(os.LookupEnv).NodeName(), "SLURM_SUBMIT_HOST=here"},
	} {
		if _, err := Find(envIn(t)(append(place, "SLURM_JOB_ID=7")...), supervisor(), Launch); err == nil || !strings.Contains(err.Error(), "no real srun") {
			t.Errorf("%s: %v", place, err)
		}
	}
}

func TestAReusedIDInheritsNoState(t *testing.T) {
	earlier := statedir.Run{Base: t.TempDir(), Name: "job-7.0", Stamp: "100"}
	dir, err := earlier.Open("n1")
	if err != nil || os.WriteFile(dir+"/ledger", nil, 0o600) != nil {
		t.Fatal(err)
	}
	for _, stamp := range []string{"100", "", "200"} {
		earlier.Stamp = stamp
		_, err := earlier.Open("n1")
		if _, gone := os.Stat(dir + "/ledger"); err != nil || (gone != nil) != (stamp == "200") {
			t.Errorf("stamp %q: %v, %v", stamp, err, gone)
		}
	}
}
