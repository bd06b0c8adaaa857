package lab

// This file compares glaunch with srun on nodes that Slurm sees otherwise than the kernel does.

import (
	"testing"

	"glaunch/test/harness"
)

// labNode is a cluster of two-CPU nodes. keys are a node's in slurm.conf, and hardware is what slurmd finds.
type labNode struct{ nodes, keys, hardware, conf, gres string }

// The kernel's topology is hidden, so that any machine's first two CPUs can play these.
const labNodeScript = `printf '%s\n' "$CONF" >conf; printf '%s\n' "$GRES" >gres
	exec unshare --mount bash -c '
		for folder in /sys/devices/system/cpu/cpu[0-9]*/{topology,cache} /sys/devices/system/node; do
			[[ ! -d $folder ]] || mount -t tmpfs hidden "$folder"
		done
		exec "$@"' - ./slurm-lab -N "$NODES" -n "$KEYS RealMemory=1000" -c conf -g gres -e "HWLOC_SYNTHETIC=$HARDWARE" \
		bash -c 'source "$LAB/lib.sh"; run_checks $CHECKS'`

func (n labNode) check(t *testing.T, names ...string) {
	harness.ForEachRelease(t, harness.OldestAndNewest, func(t *testing.T, release harness.Release) {
		harness.ChecksTogether(t, names, func(chosen string) harness.Result {
			env := []string{"NODES=" + n.nodes, "KEYS=" + n.keys, "HARDWARE=" + n.hardware, "CONF=" + n.conf, "GRES=" + n.gres, "CHECKS=" + chosen}
			return release.Run(t, harness.LabLimit, env, labNodeScript)
		})
	})
}

func TestLabNodeWithGRES(t *testing.T) {
	labNode{
		nodes: "2", keys: "Sockets=2 CoresPerSocket=1 Gres=gpu:volta:2,gpu:tesla-x:2,shard:16,nic:2", hardware: "package:1 numa:2 core:1 pu:1",
		conf: "SlurmdParameters=numa_node_as_socket\nGresTypes=gpu,shard,nic",
		gres: `# Neither the lines' order nor the files' is Slurm's, and each type is on both sockets.
Name=gpu Type=tesla-x File=/run/lab/dev/nvidia0 Cores=0
Name=gpu Type=volta File=/run/lab/dev/nvidia3 Cores=1
Name=gpu Type=volta File=/run/lab/dev/nvidia2 Cores=0
Name=gpu Type=tesla-x File=/run/lab/dev/nvidia1 Cores=1
Name=shard Count=16
Name=nic File=/run/lab/dev/nvidia[8-9]`,
	}.check(t, "node-gpus", "node-gres")
}

func TestLabNodeWhoseCPUsAreCores(t *testing.T) {
	labNode{
		nodes: "1", keys: "CPUs=1 Sockets=1 CoresPerSocket=1 ThreadsPerCore=2 Gres=gpu:1,mps:100", hardware: "package:1 core:1 pu:2",
		conf: "GresTypes=gpu,mps", gres: "Name=gpu File=/run/lab/dev/nvidia0\nName=mps Count=100",
	}.check(t, "node-cores")
}

func TestLabNodeWithAReservedCore(t *testing.T) {
	labNode{nodes: "1", keys: "Sockets=1 CoresPerSocket=2 CpuSpecList=0", hardware: "package:1 core:2 pu:1"}.check(t, "node-reserved")
}

func TestLabNodeThatLendsThreads(t *testing.T) {
	labNode{
		nodes: "1", keys: "Sockets=1 CoresPerSocket=1 ThreadsPerCore=2", hardware: "package:1 core:1 pu:2", conf: "SelectTypeParameters=CR_CPU_Memory",
	}.check(t, "node-threads")
}

func TestLabNodeWithManySockets(t *testing.T) {
	labNode{nodes: "1", keys: "Sockets=64 CoresPerSocket=2 ThreadsPerCore=2", hardware: "package:64 core:2 pu:2"}.check(t, "node-cut-list")
}
