package allocation

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/launcher/internal/cluster/gpu"
)

func fourSockets(t testing.TB) tree {
	lists := strings.Fields("0 1 2 3")
	return newTree(t, board{cores: lists, sockets: lists, numa: lists})
}

func (m tree) addCard(driver, address string, numaNode int, cpus string) {
	m.write("sys/bus/pci/drivers/"+driver+"/bind", "")
	m.write("sys/bus/pci/drivers/"+driver+"/"+address, "")
	m.write("sys/bus/pci/devices/"+address+"/numa_node", fmt.Sprint(numaNode))
	m.write("sys/bus/pci/devices/"+address+"/local_cpulist", cpus)
}

// withNVIDIA adds four GPUs, GPU i near CPU i, whose minors run backwards.
func (m tree) withNVIDIA() tree {
	for i := range 4 {
		address := fmt.Sprintf("0000:%x:00.0", 0xca+i)
		m.addCard("nvidia", address, i, fmt.Sprint(i))
		m.write("proc/driver/nvidia/gpus/"+address+"/information",
			fmt.Sprintf("Model: \t\t Tesla V100\nGPU UUID: \t GPU-%dabc-def\nDevice Minor: \t %d", i, 3-i))
		m.write(fmt.Sprintf("dev/nvidia%d", i), "")
	}
	return m
}

func expectGPUs(t *testing.T, machine tree, wantByVariables map[string]string) {
	t.Helper()
	shared := t.TempDir()
	for variables, want := range wantByVariables {
		for _, cacheDir := range []string{"", shared} {
			expect(t, variables+": "+gpuText(look(t, machine.caller(strings.Fields(variables)...), cacheDir)), variables+": "+want)
		}
	}
}

func TestNVIDIAWithoutTheHelper(t *testing.T) {
	const cuda, job = "CUDA_VISIBLE_DEVICES=", "SLURM_JOB_ID=1 "
	expectGPUs(t, fourSockets(t).withNVIDIA(), map[string]string{
		"":                                    "0:0:0:0 1:1:1:1 2:2:2:2 3:3:3:3",
		cuda:                                  "",
		cuda + "NoDevFiles":                   "",
		cuda + "0-2":                          "",
		cuda + "3,1,3,-1,0":                   "1:1:1:1 3:3:3:3",
		cuda + "GPU-2AB,0":                    "0:0:0:0 2:GPU-2AB:2:2",
		job:                                   "",
		job + "SLURM_JOB_GPUS=1":              "1:1:1:1",
		job + cuda + "2,3 SLURM_JOB_GPUS=2,3": "2:2:2:2 3:3:3:3",
		job + cuda + "0,1 SLURM_JOB_GPUS=2,3": "0:0:2:2 1:1:3:3",
		job + cuda + "0,1 SLURM_JOB_GPUS=1,2": "0:0:1:1 1:1:2:2",
		job + cuda + "1 SLURM_JOB_GPUS=2,3":   "1:1:3:3",
		job + cuda + "1 SLURM_JOB_GPUS=2,3 SLURM_STEP_GPUS=3":     "1:1:3:3",
		job + cuda + "0,1 SLURM_JOB_GPUS=2,3 SLURM_STEP_GPUS=0,3": "0:0:0:0 1:1:3:3",
	})
}

func TestAContainerCountsOnlyItsOwnDevices(t *testing.T) {
	machine := fourSockets(t).withNVIDIA()
	must(t, os.Remove(machine.root+"dev/nvidia3"))
	machine.addCard("nvidia", "0000:cd:00.0", -1, "0-3")
	expectGPUs(t, machine, map[string]string{"": "0:0:0:1 1:1:1:2 2:2:2:"})
}

func TestTokensAloneWhereNoDeviceExists(t *testing.T) {
	expectGPUs(t, fourSockets(t), map[string]string{
		"":                         "",
		"CUDA_VISIBLE_DEVICES=2,3": "2:2:2: 3:3:3:",
		"CUDA_VISIBLE_DEVICES=0,1 SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3": "0:0:2: 1:1:3:",
	})
	expectGPUs(t, fourSockets(t), map[string]string{
		"CUDA_VISIBLE_DEVICES=MIG-a,MIG-b SLURM_JOB_ID=1 SLURM_JOB_GPUS=4,6": "0:MIG-a:4: 1:MIG-b:6:",
	})
	_, err := fourSockets(t).caller("CUDA_VISIBLE_DEVICES=99999").node("n1", "")
	expectError(t, err, `CUDA_VISIBLE_DEVICES names GPU "99999"`)
}

func TestAMDFoldsItsTwoFilters(t *testing.T) {
	machine := fourSockets(t)
	machine.write("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0")
	for i := range 4 {
		machine.addCard("amdgpu", fmt.Sprintf("0000:%x:00.0", 0xd0-i), i, fmt.Sprint(i))
		machine.write(fmt.Sprintf("dev/dri/renderD%d", 128+i), "")
		machine.write(fmt.Sprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", 8+i), fmt.Sprintf(
			"simd_count 440\ngfx_target_version 90010\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d", (0xd0-i)<<8, 128+i, 160+i))
	}
	expectGPUs(t, machine, map[string]string{
		"":                      "0:0:0:0 1:1:1:1 2:2:2:2 3:3:3:3",
		"ROCR_VISIBLE_DEVICES=": "",
		"HIP_VISIBLE_DEVICES=1": "1:1:1:1",
		"ROCR_VISIBLE_DEVICES=GPU-00000000000000a2":         "2:GPU-00000000:2:2",
		"ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1":    "3:3:3:3",
		"ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3": "2:2:2:2 3:3:3:3",
	})
	first := look(t, machine.caller("CUDA_VISIBLE_DEVICES=0"), "").Machine.GPUs[0]
	expect(t, fmt.Sprint(first.Vendor, " ", first.Model), "amd AMD gfx90a")
}

func TestIntelsMaskMeansWhatLevelZeroSays(t *testing.T) {
	machine := fourSockets(t)
	machine.addCard("i915", "0000:00:02.0", 0, "0")
	machine.addCard("xe", "0000:18:00.0", 1, "1")
	machine.addCard("i915", "0000:42:00.0", 2, "2")
	machine.addCard("xe", "0000:99:00.0", 3, "3")
	for _, path := range strings.Fields("18:00.0/tile0 18:00.0/tile1 42:00.0/drm/card1/gt/gt0 42:00.0/drm/card1/gt/gt1 99:00.0/drm/renderD130") {
		machine.write("sys/bus/pci/devices/0000:"+path+"/id", "")
	}
	const mask, composite, tiles = "ZE_AFFINITY_MASK=", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ", "0:0:0:1 1:1:1:1 2:2:2:2 3:3:3:2"
	expectGPUs(t, machine, map[string]string{
		"":                           tiles,
		mask:                         tiles,
		mask + "1":                   "1:1:1:1",
		mask + "1.0,7,x,2":           "2:2:2:2",
		mask + gpu.NoIntelGPU:        "",
		composite + mask + "1.1,2.0": "3:1.1:3:2",
	})
	expectGPUs(t, machine, map[string]string{composite: "4:0:0:1 5:1:1:2"})
	expectGPUs(t, machine, map[string]string{composite + mask + "2,1": "4:1:1:2"})
	expect(t, string(look(t, machine.caller(), "").Machine.GPUs[0].Vendor), "intel")
}

func TestLaunchersThatShareALedgerAgreeOnGPUIds(t *testing.T) {
	machines := []tree{fourSockets(t), fourSockets(t).withNVIDIA()}
	token := rapid.SampledFrom(strings.Fields("0 1 2 3 5 9 MIG-a MIG-b GPU-f"))
	rapid.Check(t, func(r *rapid.T) {
		machine, cacheDir := machines[rapid.IntRange(0, 1).Draw(r, "machine")], t.TempDir()
		idOf, tokenOf := map[string]int{}, map[int]string{}
		for _, tokens := range rapid.SliceOfN(rapid.SliceOfDistinct(token, rapid.ID), 1, 4).Draw(r, "launchers") {
			node := look(t, machine.caller("CUDA_VISIBLE_DEVICES="+strings.Join(tokens, ",")), cacheDir)
			if node.GPUs.Len() != len(tokens) {
				r.Fatalf("%v gave %s", tokens, gpuText(node))
			}
			for id := range node.GPUs.All() {
				name := node.Machine.GPUs[id].Token
				if earlier, met := idOf[name]; met && earlier != id || !met && tokenOf[id] != "" {
					r.Fatalf("%s has id %d after %v", name, id, idOf)
				}
				idOf[name], tokenOf[id] = id, name
			}
		}
	})
}
