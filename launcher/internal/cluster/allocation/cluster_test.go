package allocation

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
)

// fullCluster has every field.
const fullCluster = `{"threads_per_core": 1, "enforce_binding": true,
 "site": {"block_across_sockets": true, "pack_nodes": true, "one_task_per_core": true,
  "whole_steps_take_gpus": true, "unconfined": true, "gpus_in_rank_order": true, "by_switch": true, "confines_devices": true, "binding": "cores", "fallback_binding": "threads"},
 "nodes": [
  {"name": "gpu[08-09]", "cores": ["0,4", "1,5", "2,6", "3,7"], "sockets": ["0-1,4-5", "2-3,6-7"],
   "numa": ["2-3,6-7", "", "0-1,4-5"], "caches": ["0,4", "1,5", "2-3,6-7"], "features": ["ib"], "cores_are_cpus": true,
   "gpus": [{"cpus": "0-1,4-5", "links": [0, 4]},
            {"cpus": "2-3,6-7", "vendor": "amd", "model": "MI250", "type": "mi", "uuid": "GPU-7", "pci": "0000:c1:00.0", "minor": 0,
             "token": "0", "slurm_id": 5, "links": [4, 0]}],
   "job": {"cpus": "2-3,6-7", "gpus": "1", "memory_mb": 400, "implied_gpus": 0, "implied_gpu_type": "mi", "cpu_limit": 1, "het_group": 1, "switch": 2, "gres": [{"name": "nic", "count": 2}], "implied_gres": [{"name": "nic", "count": 1}]}},
  {"name": "plain", "cores": ["0", "1"], "gpus": [{}]}
]}`

func described(t *testing.T, text string) (engine.Allocation, error) {
	path := filepath.Join(t.TempDir(), "a=b.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return Described(path)
}

func shareText(node engine.Node) string {
	return fmt.Sprintln(node.Name, node.CPUs, gpuText(node), node.ImpliedGPUs, node.MemoryMB, node.Features, node.HetGroup)
}

func TestEveryFieldOfAClusterFile(t *testing.T) {
	cluster, err := described(t, fullCluster)
	must(t, err)
	expect(t, shareText(cluster.Nodes[1]), "gpu09 2-3,6-7 1:0:5:2-3,6-7 0 400 [ib] 1\n")
	expect(t, shareText(cluster.Nodes[2]), "plain 0-1 0:0:0: 1 1048576 [] 0\n")
	expect(t, coreText(cluster.Nodes[0].Machine.Cores), "0,4/0/2/0 1,5/0/2/1 2,6/1/0/2 3,7/1/0/2")
	expect(t, fmt.Sprint(cluster.Nodes[0].Machine.GPUs[1]), "{0 5 amd MI250 mi GPU-7 0000:c1:00.0 0 2-3,6-7 [4 0]}")
	expect(t, fmt.Sprint(cluster.ThreadsPerCore, cluster.Defaults), fmt.Sprint(1, engine.SiteDefaults{
		BlockAcrossSockets: true, PackNodes: true, OneTaskPerCore: true, WholeStepsTakeGPUs: true, Unconfined: true, GPUsInRankOrder: true,
		BySwitch: true, ConfinesDevices: true,
		Binding: engine.BindCores, Fallback: engine.BindThreads}))
}

// A field that the engine gains fails here until the file has it, as a rehearsal would plan without it.
func TestAClusterFileCanSetAllThatTheEngineReads(t *testing.T) {
	cluster, err := described(t, fullCluster)
	must(t, err)
	checkRoundTrip(t, cluster)
	node := cluster.Nodes[0]
	node.ImpliedGPUs, node.Machine.GPUs[1].Minor = 1, 1          // the file sets these to 0
	live := []string{"Foreign", "Ports", "VNIs", "GPUVariables"} // these come of running Slurm steps
	for _, part := range []any{cluster, cluster.Defaults, node, *node.Machine, node.Machine.GPUs[1]} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.IsZero() && !slices.Contains(live, field.Name) {
				t.Errorf("fullCluster does not set %T.%s", part, field.Name)
			}
		}
	}
}

// The first release wrote testdata/version1.json.
func TestAFileOfVersion1OpensWholeAndIsWrittenUnchanged(t *testing.T) {
	kept, err := os.ReadFile("testdata/version1.json")
	must(t, err)
	cluster, err := parseCluster(kept)
	must(t, err)
	expect(t, shareText(cluster.Nodes[1]), "gpu09 2-3,6-7 1:0:5:2-3,6-7 0 400 [ib] 1\n")
	written, err := ClusterJSON(cluster)
	must(t, err)
	expect(t, string(written), string(kept))
}

func TestAFileFromWindowsReadsTheSame(t *testing.T) {
	clean, err := described(t, fullCluster)
	must(t, err)
	windows, err := described(t, "\uFEFF\r\n"+strings.ReplaceAll(fullCluster, "\n", " \r\n\r\n")+"\r\n")
	must(t, err)
	expect(t, cmp.Diff(clean, windows), "")
}

func TestBadClusterFilesNameTheCause(t *testing.T) {
	node := func(fields string) string {
		return `{"nodes": [{"name": "n1", "cores": ["0-1", "2-3"],` + "\n" + fields + `}]}`
	}
	for text, want := range map[string]string{
		"":                                    "it is empty",
		"{\x00}\x00":                          "UTF-16",
		`{"nodes": [`:                         "ends before",
		"{}\n{}":                              "line 2: text follows",
		"[]":                                  "the file has a JSON array where an object",
		`{"nodes": []}`:                       "no node",
		`{"nodes": [{}]}`:                     `entry 1: it needs a "name"`,
		`{"nodes": [{"name": "a"}]}`:          `node a: it needs "cores"`,
		`{"nodes": [{"name": "a$"}]}`:         `a$`,
		`{"nodes": [{"name": "a,a"}]}`:        "used twice",
		`{"nodes": [{"name": "n[1-70000]"}]}`: "limit of 65536 nodes",
		`{"nodes": [{"name": "a", "cores": ["0-1", "1"]}]}`: "cores[1] has CPU 1, which an earlier",
		`{"nodes": [{"name": "a", "cores": ["9000"]}]}`:     "ids end at 8191",
		`{"site": {"binding": "fast"}}`:                     `"fast" is not a binding`,
		node(``):                                            "line 2 is not valid JSON",
		node(`"socket": []`):                                `line 2: there is no field "socket"`,
		node(`"cores": ["0"]`):                              `line 2: "cores" is given twice`,
		node(`"numa": [0]`):                                 "line 2: the file's nodes.numa has a JSON number where quoted text",
		node(`"sockets": ["0-1"]`):                          "sockets leaves out CPUs 2-3",
		node(`"sockets": ["2-3", "0-1"]`):                   "socket by socket",
		node(`"sockets": ["0-3", ""]`):                      "sockets[1] has no CPU",
		node(`"numa": ["0", "1-3"]`):                        "cores[0] is split between numa[0] and numa[1]",
		node(`"caches": ["0-3", "2-3"]`):                    "caches[1] has CPU 2",
		node(`"gpus": [{"cpus": "0-7"}]`):                   "gpus[0]: no core has CPUs 4-7",
		node(`"gpus": [{"links": [0, 1]}]`):                 "links has 2 counts",
		node(`"gpus": [{"vendor": "3dfx"}]`):                "not nvidia, amd or intel",
		node(`"gpus": [{"token": "0,1"}]`):                  "not one index or UUID",
		node(`"gpus": [{}, {"token": "0"}]`):                "both have the token",
		node(`"job": {"cpus": "3-4"}`):                      "job.cpus names 4, but the node has 0-3",
		node(`"job": {"cpus": ""}`):                         "job.cpus is empty",
		node(`"job": {"cpu_limit": 5}`):                     "job.cpu_limit is 5",
		node(`"job": {"gpus": "0"}`):                        "the node has none",
		node(`"job": {"memory_mb": -1}`):                    "job.memory_mb is -1",
		node(`"job": {"implied_gpus": 1}`):                  "job.implied_gpus is 1",
	} {
		_, err := described(t, text)
		expectError(t, err, want)
	}
}

func TestUnreadableClusterFiles(t *testing.T) {
	for path, want := range map[string]string{"missing.json": "no such file", "/dev/zero": "16 MiB", t.TempDir(): "is a directory"} {
		_, err := Described(path)
		expectError(t, err, want)
	}
}

func TestOneLine(t *testing.T) {
	cluster, err := Described("nodes=2, Sockets = 2,cores=2 threads=2,numa=2,caches=1,gpus=2,model=h100,memory=2G")
	must(t, err)
	expect(t, shareText(cluster.Nodes[1]), "n2 0-7 0:0:0:0,4 1:1:1:2,6 2 2048 [] 0\n")
	expect(t, coreText(cluster.Nodes[0].Machine.Cores), "0,4/0/0/0 1,5/0/1/0 2,6/1/2/1 3,7/1/3/1")
	expect(t, cluster.Nodes[0].Machine.GPUs[1].Model, "h100")
}

func TestBadLinesNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"node=2":                `"node" is not one of nodes`,
		"cpu=socket":            "give core or thread",
		"nodes=0":               "from 1 to 65536",
		"nodes=99999999999":     "from 1 to 65536",
		"nodes=2,cores":         `cores is ""`,
		"gpus=1,gpus=2":         "given twice",
		"cores=8,numa=3":        "numa=3 does not divide cores=8",
		"cores=8192,threads=2":  "16384 CPUs",
		"memory=9999999999999T": "such as 256G",
	} {
		_, err := Described(line)
		expectError(t, err, want)
	}
}

func checkRoundTrip(t rapid.TB, cluster engine.Allocation) {
	text, err := ClusterJSON(cluster)
	must(t, err)
	again, err := parseCluster(text)
	must(t, err)
	if difference := cmp.Diff(cluster, again); difference != "" {
		t.Fatalf("%s\n%s", text, difference)
	}
}

func TestAnyLineSurvivesAsAFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := func(most int) int { return rapid.IntRange(1, most).Draw(t, "count") }
		numa, caches := count(3), count(3)
		cluster, err := Described(fmt.Sprintf("nodes=%d,sockets=%d,cores=%d,numa=%d,caches=%d,threads=%d,gpus=%d",
			count(12), count(4), numa*caches*count(3), numa, caches, count(4), count(9)-1))
		must(t, err)
		checkRoundTrip(t, cluster)
	})
}

func TestThisMachineSurvivesAsAFile(t *testing.T) {
	machine := newTree(t, board{cores: coresOf(4, 2, 4), sockets: []string{"0,2,4,6", "1,3,5,7"}, numa: []string{"1,3,5,7", "", "0,2,4,6"}})
	node := look(t, machine.caller("CUDA_VISIBLE_DEVICES=0,1", "SLURM_JOB_ID=1", "SLURM_JOB_GPUS=2,3"), "")
	checkRoundTrip(t, engine.Allocation{Name: describedName, Nodes: []engine.Node{node}})
}

func FuzzClusterFile(f *testing.F) {
	f.Add([]byte(fullCluster))
	paths, _ := filepath.Glob("../../../../test/cases/*/cluster.json")
	for _, path := range paths {
		_, err := Described(path)
		must(f, err)
		data, err := os.ReadFile(path)
		must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if cluster, err := parseCluster(data); err == nil && len(cluster.Nodes) < 100 {
			checkRoundTrip(t, cluster)
		}
	})
}

func FuzzOneLine(f *testing.F) {
	f.Add(exampleLine + ",numa=2,memory=1T")
	f.Fuzz(func(t *testing.T, line string) {
		if cluster, err := parseLine(strings.ToValidUTF8(line, "")); err == nil && len(cluster.Nodes)*cluster.Nodes[0].CPUs.Len() < 1000 {
			checkRoundTrip(t, cluster)
		}
	})
}
