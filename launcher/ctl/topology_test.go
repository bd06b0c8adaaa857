package ctl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const topologyCluster = `{"nodes": [
 {"name": "n[1-2]", "cores": ["0,4", "1,5", "2,6", "3,7"], "sockets": ["0-1,4-5", "2-3,6-7"], "numa": ["2-3,6-7", "0-1,4-5"],
  "caches": ["0,4", "1,5", "2-3,6-7"],
  "gpus": [{"model": "A\u001b", "links": [0, 4]}, {"cpus": "2-3,6-7", "pci": "0000:c1:00.0", "token": "0", "links": [4, 0]}],
  "job": {"cpus": "1-3,5-7", "gpus": "1", "memory_mb": 400}},
 {"name": "small", "cores": ["0"], "job": {"memory_mb": 100}}]}`

func topologyOf(t *testing.T, cluster string, options ...string) string {
	t.Helper()
	env := map[string]string{"GLAUNCH_CLUSTER": filepath.Join(t.TempDir(), "cluster.json"), "GLAUNCH_STATE_DIR": t.TempDir() + "/state"}
	if err := os.WriteFile(env["GLAUNCH_CLUSTER"], []byte(cluster), 0o600); err != nil {
		t.Fatal(err)
	}
	getenv := func(name string) (string, bool) { return env[name], env[name] != "" }
	var stdout, stderr strings.Builder
	if status := Run(t.Context(), append([]string{"glaunchctl", "topology"}, options...), getenv, &stdout, &stderr); status != 0 {
		t.Fatalf("status %d: %s", status, &stderr)
	}
	return stdout.String()
}

func TestTopologyShowsTheSameFromItsOwnFile(t *testing.T) {
	const want = `n[1-2]: 2 sockets, 2 NUMA nodes, 4 cores, 8 CPUs
the job has 6 CPUs, 1 GPU and 400 MB

SOCKET  NUMA  CORES  CACHES  CPUS     IN JOB
0       1     2      2       0-1,4-5  1,5
1       0     2      1       2-3,6-7  all

GPU  MODEL  PCI           NUMA  NEAR CPUS  IN JOB AS
0    A\x1b  -             -     unknown    -
1    -      0000:c1:00.0  0     2-3,6-7    0

LINKS  GPU0  GPU1
GPU0   -     4
GPU1   4     -

small: 1 socket, 1 NUMA node, 1 core, 1 CPU
the job has 1 CPU, 0 GPUs and 100 MB

SOCKET  NUMA  CORES  CACHES  CPUS  IN JOB
0       0     1      1       0     all
`
	for _, cluster := range []string{topologyCluster, topologyOf(t, topologyCluster, "--json")} {
		if difference := cmp.Diff(want, topologyOf(t, cluster)); difference != "" {
			t.Error(difference)
		}
	}
}
