//go:build cgo

package allocation

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// nvmlBench holds the real glaunch-nvml, and stand-in libraries in the folders full and minimal.
type nvmlBench struct{ dir string }

func newNVMLBench(t *testing.T) nvmlBench {
	dir := t.TempDir()
	run := func(command ...string) {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
	run("go", "build", "-o", dir, "glaunch/cmd/glaunch-nvml")
	for _, kind := range []string{"full", "minimal"} {
		must(t, os.Mkdir(filepath.Join(dir, kind), 0o700))
		run("cc", "-shared", "-fPIC", "-D"+strings.ToUpper(kind), "-o", filepath.Join(dir, kind, "libnvidia-ml.so.1"), "../../../../test/gpus/nvml.c")
	}
	return nvmlBench{dir}
}

// install gives a machine NVIDIA's driver with the GPUs as test/gpus/nvml.c reads them.
func (b nvmlBench) install(t *testing.T, machine tree, gpus string) {
	machine.write("dev/nvidiactl", "")
	t.Setenv("LD_LIBRARY_PATH", b.dir+"/full")
	t.Setenv("STANDIN_GPUS", gpus)
	t.Setenv("STANDIN_LOG", t.TempDir()+"/log")
}

func (b nvmlBench) caller(machine tree, variables ...string) caller {
	c := machine.caller(variables...)
	c.findHelper = func() (string, error) { return b.dir + "/glaunch-nvml", nil }
	return c
}

func expectHelperRuns(t *testing.T, want int) {
	t.Helper()
	log, _ := os.ReadFile(os.Getenv("STANDIN_LOG"))
	if got := strings.Count(string(log), "\n"); got != want {
		t.Errorf("the helper ran %d times, want %d", got, want)
	}
}

func TestNVML(t *testing.T) {
	bench := newNVMLBench(t)
	t.Run("AffinityIsNotWidenedToTheWholeNode", bench.affinityIsNotWidened)
	t.Run("Answers", bench.answers)
	t.Run("Troubles", bench.troubles)
	t.Run("AffinityCutByACpusetIsRestored", bench.cutAffinityIsRestored)
	t.Run("SwitchedLinks", bench.switchedLinks)
	t.Run("OnceForManyLaunchers", bench.onceForManyLaunchers)
	t.Run("NeverWithoutAGPU", bench.neverWithoutAGPU)
}

func (b nvmlBench) affinityIsNotWidened(t *testing.T) {
	const even, odd = "0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30", "1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,31"
	for name, test := range map[string]struct {
		threads                  int
		node0, node1, pair, rest string
	}{
		"contiguous ids":          {1, "0-15", "16-31", "16-31", "0-15"},
		"alternating, one side":   {1, even, odd, odd, odd},
		"alternating, both sides": {1, even, odd, odd, even},
		"two threads a core":      {2, "0-15,32-47", "16-31,48-63", "16-31,48-63", "0-15,32-47"},
		"highest ids on node 0":   {1, "16-31", "0-15", "16-31", "0-15"},
	} {
		t.Run(name, func(t *testing.T) {
			halves := []string{test.node0, test.node1}
			machine := newTree(t, board{cores: coresOf(32, test.threads, 32), sockets: halves, numa: halves})
			b.install(t, machine, fmt.Sprintf("3:%s 2:%[1]s 1:%s 0:%[2]s", test.pair, test.rest))
			node := look(t, b.caller(machine), t.TempDir())
			expect(t, gpuText(node), fmt.Sprintf("0:0:0:%s 1:1:1:%[1]s 2:2:2:%s 3:3:3:%[2]s", test.pair, test.rest))
			var got []string
			for _, gpu := range node.Machine.GPUs {
				near := 0
				for _, core := range node.Machine.Cores {
					if core.CPUs.Meets(gpu.Near) {
						near++
					}
				}
				got = append(got, fmt.Sprint(near, gpu.Minor, gpu.Links))
			}
			expect(t, strings.Join(got, ", "), "16 3 [0 2 0 0], 16 2 [2 0 1 0], 16 1 [0 1 0 3], 16 0 [0 0 3 0]")
		})
	}
}

func (b nvmlBench) answers(t *testing.T) {
	const cuda, parent = "CUDA_VISIBLE_DEVICES=", "GPU-1abc0000-0000-0000-0000-000000000000"
	for _, test := range []struct{ name, gpus, variables, want string }{
		{"an absent index ends the list", "0:0 1:1", cuda + "1,2,0", "1:1:1:1"},
		{"a lost GPU", "0:0 1:1:lost 2:2 3:3:dying", "", "0:GPU-0abc0000:0:0 2:GPU-2abc0000:2:2"},
		{"a lost GPU keeps its index", "0:0:lost 1:1", cuda + "1", "1:1:1:1"},
		{"other jobs' GPUs", "0:0:forbidden 1:1 2:2", cuda + "0,1 SLURM_JOB_ID=1 SLURM_JOB_GPUS=1,2", "0:0:1:1 1:1:2:2"},
		{"narrowed in a cgroup", "1:1 2:2", cuda + "1 SLURM_JOB_ID=1 SLURM_JOB_GPUS=1,2", "1:1:2:2"},
		{"a cgroup and no variable", "2:2 3:3", "SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3", "0:0:2:2 1:1:3:3"},
		{"MIG", "0:0 1:1:mig", "", "0:GPU-0abc0000:0:0 2:MIG-1abc0001:2:1 3:MIG-1abc0002:3:1"},
		{"MIG by UUID", "0:0 1:1:mig", cuda + "MIG-1abc0002", "3:MIG-1abc0002:3:1"},
		{"MIG by its older name", "0:0 1:1:mig", cuda + "MIG-" + parent + "/2/0", "3:MIG-GPU-1abc:3:1"},
		{"MIG by its parent", "0:0 1:1:mig", cuda + "1", "2:1:1:1"},
		{"mixed models", "0:0:small 1:1", "", "0:GPU-0abc0000:0:0 1:GPU-1abc0000:1:1"},
		{"mixed models by index", "0:0:small 1:1", cuda + "0", "0:0:0:"},
		{"mixed models in PCI order", "0:0:small 1:1", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "0:0:0:0 1:1:1:1"},
		{"an empty affinity", "0: 1:1", "", "0:0:0: 1:1:1:1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			machine := fourSockets(t)
			b.install(t, machine, test.gpus)
			expect(t, gpuText(look(t, b.caller(machine, strings.Fields(test.variables)...), t.TempDir())), test.want)
		})
	}
}

// troubles uses a machine where NVML puts GPU 1 near CPU 3, and sysfs near CPU 1.
func (b nvmlBench) troubles(t *testing.T) {
	for _, test := range []struct {
		name, variable, value, limit, want string
	}{
		{"LD_BIND_NOW", "LD_BIND_NOW", "1", "", "3 Stand-in A100"},
		{"an empty affinity", "STANDIN_GPUS", "0: 1:", "", "1 Stand-in A100"},
		{"missing symbols", "LD_LIBRARY_PATH", b.dir + "/minimal", "", " "},
		{"a hang", "STANDIN_HANG", "1", "0.2", "1 "},
		{"no library", "LD_LIBRARY_PATH", "", "", "1 Tesla V100"},
	} {
		t.Run(test.name, func(t *testing.T) {
			machine := fourSockets(t).withNVIDIA()
			b.install(t, machine, "0:3 1:3")
			t.Setenv(test.variable, test.value)
			if test.value == "" && exec.Command(b.dir+"/glaunch-nvml").Run() == nil {
				t.Skip("this machine has the real library")
			}
			node := look(t, b.caller(machine, "CUDA_VISIBLE_DEVICES=1", timeLimitVariable+"="+test.limit), t.TempDir())
			expect(t, fmt.Sprint(node.GPUs, " ", node.Machine.GPUs[1].Near, " ", node.Machine.GPUs[1].Model), "1 "+test.want)
		})
	}
}

func (b nvmlBench) cutAffinityIsRestored(t *testing.T) {
	machine := fourSockets(t)
	machine.addCard("nvidia", "0000:ca:00.0", 0, "0-1")
	b.install(t, machine, "0:1")
	confined := b.caller(machine)
	confined.cpus = setOf("1-2")
	expect(t, gpuText(look(t, confined, "")), "0:0:0:0-1")
	expect(t, gpuText(look(t, b.caller(machine), "")), "0:0:0:1")
}

func (b nvmlBench) switchedLinks(t *testing.T) {
	machine := fourSockets(t)
	b.install(t, machine, "0:0:switched 1:1:switched 2:2:switched")
	expect(t, fmt.Sprint(look(t, b.caller(machine), "").Machine.GPUs[1].Links), "[6 0 6]")
}

func (b nvmlBench) onceForManyLaunchers(t *testing.T) {
	machine, cacheDir := fourSockets(t), t.TempDir()
	b.install(t, machine, "0:0 1:1 2:2 3:3")
	var launchers sync.WaitGroup
	for i := range 200 {
		launchers.Go(func() {
			node, err := b.caller(machine, fmt.Sprint("CUDA_VISIBLE_DEVICES=", i%4)).node("n1", cacheDir)
			expect(t, fmt.Sprint(gpuText(node), err), fmt.Sprintf("%d:%[1]d:%[1]d:%[1]d<nil>", i%4))
		})
	}
	launchers.Wait()
	machine.write(cpuFolder+"online", "0-2")
	look(t, b.caller(machine), cacheDir)
	expectHelperRuns(t, 1)
}

func (b nvmlBench) neverWithoutAGPU(t *testing.T) {
	withGPUs := fourSockets(t)
	b.install(t, withGPUs, "0:0")
	look(t, b.caller(fourSockets(t)), "")
	look(t, b.caller(withGPUs, "CUDA_VISIBLE_DEVICES="), "")
	look(t, b.caller(withGPUs, "SLURM_JOB_ID=1"), "")
	expectHelperRuns(t, 0)
}
