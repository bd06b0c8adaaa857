package job

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/slurm"
)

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
	j, err := Open(env, nil)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAMadeUpIDIsNoSlurmJob(t *testing.T) {
	env := envIn(t)
	outer := mustOpen(t, env())
	inner := mustOpen(t, env("SLURM_JOB_ID="+outer.ID, "GLAUNCH_JOB_ID="+outer.ID))
	if inner.Kind != Machine || inner.StateDir != outer.StateDir {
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
	j, err := Inspect(env)
	if err != nil || len(j.Allocation.Nodes) != 3 || j.Allocation.Nodes[2].CPUs.Len() != 1 {
		t.Fatal(j, err)
	}
	if entries, _ := os.ReadDir(env.Get("GLAUNCH_STATE_DIR")); len(entries) > 0 {
		t.Error(entries)
	}
}

func TestOneNodeCache(t *testing.T) {
	site := Site{KillOnBadExit: true, KillWait: time.Second, WaitTime: time.Hour, MPI: "x",
		Placement: engine.SiteDefaults{PackNodes: true, Binding: engine.BindCores, Fallback: engine.BindThreads}}
	sent := oneNode{mustOpen(t, envIn(t)()).Allocation.Nodes[0], site, 2, true}
	data := sent.encode()
	if got, ok := decodeOneNode(data); !ok || !reflect.DeepEqual(got.site, site) || got.threadsPerCore != 2 || !got.complete || !got.node.CPUs.Equal(sent.node.CPUs) {
		t.Errorf("%+v", got)
	}
	for cut := range data {
		if _, ok := decodeOneNode(data[:cut]); ok {
			t.Errorf("%d of %d bytes decoded", cut, len(data))
		}
	}
}

func TestHostFiles(t *testing.T) {
	if hosts, err := parseHosts("\ufeff# ours\r\n n[1-2] # fast\r\n\r\nn1\rb.example"); !slices.Equal(hosts, []string{"n1", "n2", "b.example"}) {
		t.Error(hosts, err)
	}
	for text, want := range map[string]string{
		"": "no host", "a\nb slots=4": "line 2", "-oProxyCommand": "not a host name", "a;b": "not a host name",
		"a\x00": "UTF-16", "n[1-5000]": "4096",
	} {
		if _, err := parseHosts(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzHostFile(f *testing.F) {
	f.Add("n[1-2]\n# x\nb")
	f.Fuzz(func(t *testing.T, text string) {
		if hosts, err := parseHosts(text); err == nil && (len(hosts) == 0 || slices.ContainsFunc(hosts, isNoHostName)) {
			t.Fatal(hosts)
		}
	})
}

func TestWithoutSlurmAStepThatNeedsItIsRefused(t *testing.T) {
	env := envIn(t)
	bcast := options.Invocation{NeedsSlurm: []string{"--bcast needs Slurm's daemons"}}
	for want, c := range map[string]struct {
		invocation options.Invocation
		env        slurm.Env
		status     int
	}{
		"daemons, and a rehearsal":           {bcast, env("GLAUNCH_CLUSTER=nodes=1"), 1},
		"daemons, and this is no Slurm job":  {bcast, env(), 1},
		"daemons, and there is no real srun": {bcast, env("SLURM_JOB_ID=7"), 1},
		"--jobid":                            {options.Invocation{Step: options.Step{JobID: "8"}}, env("SLURM_JOB_ID=7"), 1},
		"error: unknown option":              {options.Invocation{Unknown: errors.New("unknown option")}, env(), 255},
	} {
		var said strings.Builder
		status, handed := HandOver([]string{"glaunch"}, &c.invocation, c.env, &said)
		if !handed || status != c.status || !strings.Contains(said.String(), want) {
			t.Errorf("want %q, got %d: %s", want, status, &said)
		}
	}
}

func TestRequestsAreReadPastPluginOptions(t *testing.T) {
	env := envIn(t)()
	for line, want := range map[string]int{"--container-image=x --uenv=y -N2 true": 1, "--container-image x -N2 true": 0} {
		args := strings.Fields(line)
		invocation, err := options.Parse(args, env)
		if err != nil {
			t.Fatal(err)
		}
		got := handOver{args: args, invocation: invocation, env: env}.requests()
		if len(got) != want || want > 0 && got[0].MinNodes.Value != 2 {
			t.Errorf("%s: %+v", line, got)
		}
	}
}
