package local

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"glaunch/test/harness"
)

const gpuFour = "STANDIN_GPUS=3:16-31 2:16-31 1:0-15 0:0-15"

// gpuWithoutSlurm leaves a made-up job none of Slurm's commands, as in a container, so that it calls no real controller.
const gpuWithoutSlurm = `mkdir tools; ln -s $(command -v sh sed sort cut paste grep) tools
	export SLURM_JOB_CPUS_PER_NODE=$(nproc); PATH=${PATH%%:*}:$PWD/tools
`

// gpuStandIn compiles the stand-in NVML, and returns the variables that make glaunch-nvml load it.
func gpuStandIn(t *testing.T) []string {
	t.Helper()
	harness.Need(t, "cc")
	dir := t.TempDir()
	if output, err := exec.Command("cc", "-shared", "-fPIC", "-o", dir+"/libnvidia-ml.so.1", "../gpus/nvml.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return []string{"LD_LIBRARY_PATH=" + dir, "STANDIN_LOG=helper-runs"}
}

func gpuExpect(t *testing.T, got harness.Result, want string) {
	t.Helper()
	if got.Stdout != want || got.Stderr != "" || got.Status != 0 {
		t.Errorf("status %d, stderr %q, stdout\n%swant\n%s", got.Status, got.Stderr, got.Stdout, want)
	}
}

// A job holds GPUs 2 and 3 of four, and 13 tasks bind with map:0,1.
func TestGPUMapCountsWithinTheJobsGPUs(t *testing.T) {
	job := append(gpuStandIn(t), "SLURM_JOB_ID=987654", "SLURMD_NODENAME=n1", "SLURM_JOB_NODELIST=n1", "SLURM_JOB_NUM_NODES=1", "SLURM_JOB_GPUS=2,3")
	for name, site := range map[string]struct{ tokens, nvml string }{
		"no device cgroup":         {"2,3", gpuFour},
		"renumbered":               {"0,1", "STANDIN_GPUS=1:0-15 0:0-15"},
		"renumbered, older driver": {"0,1", "STANDIN_GPUS=3::forbidden 2::forbidden 1:0-15 0:0-15"},
		"renumbered, without NVML": {"0,1", "GLAUNCH_NVML_TIMEOUT=0"},
	} {
		t.Run(name, func(t *testing.T) {
			var want strings.Builder
			for rank := range 13 {
				fmt.Fprintf(&want, "%d 0xC %d %s %[3]s %[2]d\n", rank, 2+rank%2, strings.Split(site.tokens, ",")[rank%2])
			}
			env := append([]string{"CUDA_VISIBLE_DEVICES=" + site.tokens, site.nvml}, job...)
			gpuExpect(t, harness.Run(t, env, gpuWithoutSlurm+harness.ReadFile(t, "../gpus/map.sh")), want.String())
		})
	}
}

func TestGPUHelperRunsOnceAndLaunchersNeverShare(t *testing.T) {
	script := harness.ReadFile(t, "../gpus/many-launchers.sh") + "wc -l <helper-runs"
	gpuExpect(t, harness.Run(t, append(gpuStandIn(t), gpuFour, "LD_BIND_NOW=1"), script), "60\n1\n")
}

func TestGPUStepRunsThoughNVMLHangs(t *testing.T) {
	env := append(gpuStandIn(t), "STANDIN_HANG=1", "GLAUNCH_NVML_TIMEOUT=0.3", "CUDA_VISIBLE_DEVICES=2,3")
	got := harness.Run(t, env, "glaunch -n1 -G2 --gpu-bind=closest printenv CUDA_VISIBLE_DEVICES 2>&1 | grep -o -e ^2,3 -e unknown")
	gpuExpect(t, got, "unknown\n2,3\n")
}

func TestGPUsOfAMDAreFilteredOnce(t *testing.T) {
	const show = `glaunch -n1 -G1 sh -c 'echo $ROCR_VISIBLE_DEVICES ${HIP_VISIBLE_DEVICES-unset}'`
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		t.Skip("this machine's GPUs are NVIDIA's")
	}
	gpuExpect(t, harness.Run(t, []string{"ROCR_VISIBLE_DEVICES=2,3", "HIP_VISIBLE_DEVICES=1"}, show), "3 unset\n")
}

// sbatch -G COUNT on nodes of 80 CPUs and 8 GPUs, then a bare step.
func TestGPUTotalOfAnySizeRunsOneTaskANode(t *testing.T) {
	for count := 1; count <= 32; count++ {
		nodes := (count + 7) / 8
		script := fmt.Sprintf(`export GLAUNCH_CLUSTER=$PWD/cluster.json SLURM_JOB_ID=2 SLURM_GPUS=%d SLURM_NNODES=%d SLURM_JOB_NUM_NODES=%[2]d
			glaunch sh -c 'echo $SLURMD_NODENAME $SLURM_GPUS_ON_NODE' | sort`, count, nodes)
		var entries []string
		var want strings.Builder
		for node := range nodes {
			own := min(8, count-8*node)
			entries = append(entries, gpuDGXNode(node+1, own))
			fmt.Fprintf(&want, "n%d %d\n", node+1, own)
		}
		env := []string{`NODES={"nodes": [` + strings.Join(entries, ",") + `]}`}
		gpuExpect(t, harness.Run(t, env, `echo "$NODES" >cluster.json; `+script), want.String())
	}
}

func gpuDGXNode(number, gpusInJob int) string {
	const first, second = `"0-19,40-59"`, `"20-39,60-79"`
	var cores []string
	for core := range 40 {
		cores = append(cores, fmt.Sprintf(`"%d,%d"`, core, core+40))
	}
	gpus := strings.Repeat(`,{"cpus": `+first+`}`, 4) + strings.Repeat(`,{"cpus": `+second+`}`, 4)
	return fmt.Sprintf(`{"name": "n%d", "cores": [%s], "sockets": [%s, %s], "gpus": [%s], "job": {"gpus": "0-%d"}}`,
		number, strings.Join(cores, ","), first, second, gpus[1:], gpusInJob-1)
}

func TestOutsideAJobOnlyAWholeStepGetsGPUsUnasked(t *testing.T) {
	env := append(gpuStandIn(t), gpuFour, "CUDA_VISIBLE_DEVICES=1,3")
	gpuExpect(t, harness.Run(t, env, "glaunch printenv CUDA_VISIBLE_DEVICES; glaunch -n1 -c1 printenv CUDA_VISIBLE_DEVICES"), "1,3\n\n")
}

func TestATaskWithNoIntelGPUGetsAMaskThatHidesThem(t *testing.T) {
	const script = `echo '{"nodes": [{"name": "n1", "cores": ["0"], "gpus": [{"vendor": "intel"}]}]}' >cluster.json
		for gres in gpu:1 none; do glaunch --gres=$gres printenv ZE_AFFINITY_MASK; done`
	gpuExpect(t, harness.Run(t, []string{"GLAUNCH_CLUSTER=cluster.json"}, script), "0\n9999\n")
}
