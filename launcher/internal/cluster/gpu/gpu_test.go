package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu/report"
)

func environment(settings string) Environment {
	return ReadEnvironment(func(name string) (string, bool) {
		for setting := range strings.FieldsSeq(settings) {
			if value, found := strings.CutPrefix(setting, name+"="); found {
				return value, true
			}
		}
		return "", false
	})
}

// reported is a node on which NVML found these GPUs.
func reported(t *testing.T, gpus ...report.GPU) Inventory {
	for index := range gpus {
		gpus[index].UUID, gpus[index].PCI = fmt.Sprintf("GPU-%dabc", index), fmt.Sprintf("0000:%02x:00.0", index)
	}
	return Probe{Root: t.TempDir()}.fromReport(report.Report{GPUs: gpus})
}

// visible lists a caller's GPUs as TOKEN:SLURM_ID.
func visible(t *testing.T, inventory Inventory, settings string) string {
	t.Helper()
	env := environment(settings)
	inventory, err := inventory.Extend(env, Probe{Root: t.TempDir()})
	if err != nil || !inventory.Covers(env) {
		t.Fatalf("%s: the inventory does not cover the caller: %v", settings, err)
	}
	gpus, own := inventory.Select(env)
	var words []string
	for position := range own.All() {
		words = append(words, gpus[position].Token+":"+strconv.Itoa(gpus[position].SlurmID))
	}
	return strings.Join(words, " ")
}

func expectVisible(t *testing.T, inventory Inventory, wants map[string]string) {
	t.Helper()
	for settings, want := range wants {
		if got := visible(t, inventory, settings); got != want {
			t.Errorf("with %q: got %q, want %q", settings, got, want)
		}
	}
}

func TestAListEndsAtTheFirstTokenThatNamesNoGPU(t *testing.T) {
	for value, want := range map[string]string{
		"": "", "NoDevFiles": "", "0-2": "", " 01, 2 ,1": "1 2", "3,-1,0": "3", "GPU-a,MIG-b,GPU-,1": "GPU-a MIG-b",
	} {
		if got := readList(value, true); !got.set || strings.Join(got.tokens, " ") != want {
			t.Errorf("%q: got %+v, want %q", value, got, want)
		}
	}
}

func TestIntelsMaskSkipsSuchATokenInstead(t *testing.T) {
	for value, want := range map[string][2]string{"1,x,2": {"1 2", "1 2"}, "0.1,2": {"2", "0.1 2"}, NoIntelGPU: {"", ""}} {
		got := [2]string{strings.Join(readMask(value, false).tokens, " "), strings.Join(readMask(value, true).tokens, " ")}
		if got != want {
			t.Errorf("%q, flat and composite: got %q, want %q", value, got, want)
		}
	}
	if readMask("", false).set {
		t.Error("an empty mask hides GPUs")
	}
}

func TestHIPCountsWithinROCR(t *testing.T) {
	for settings, want := range map[string]string{
		"ROCR_VISIBLE_DEVICES=2,3":                          "2 3",
		"HIP_VISIBLE_DEVICES=1":                             "1",
		"ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1":    "3",
		"ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3": "2 3",
		"ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=":     "",
	} {
		if got := strings.Join(environment(settings).listFor(topology.AMD).tokens, " "); got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestADeviceCgroupRenumbersTokensButNotSlurmsIDs(t *testing.T) {
	const job = "SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3 "
	expectVisible(t, reported(t, make([]report.GPU, 2)...), map[string]string{job + "CUDA_VISIBLE_DEVICES=0,1": "0:2 1:3", job: "0:2 1:3"})
	expectVisible(t, reported(t, make([]report.GPU, 4)...), map[string]string{
		job + "CUDA_VISIBLE_DEVICES=2,3": "2:2 3:3", job: "2:2 3:3", "SLURM_JOB_ID=1": "", "CUDA_VISIBLE_DEVICES=1,7,0": "1:1",
	})
}

func TestGPUsAreNamedByUUIDWhereIndexesAreInDoubt(t *testing.T) {
	expectVisible(t, reported(t, report.GPU{Model: "A100"}, report.GPU{Model: "T4"}), map[string]string{
		"": "GPU-0abc:0 GPU-1abc:1", "CUDA_DEVICE_ORDER=PCI_BUS_ID": "0:0 1:1",
	})
	expectVisible(t, reported(t, report.GPU{Lost: true}, report.GPU{}), map[string]string{"": "GPU-1abc:1"})
}

func TestAPartitionedGPUStandsForItsFirstInstance(t *testing.T) {
	instances := []report.Instance{{UUID: "MIG-first", GPUInstance: 1}, {UUID: "MIG-second", GPUInstance: 2}}
	inventory := reported(t, report.GPU{MIG: true, Instances: instances})
	for token, want := range map[string]int{"0": 1, "GPU-0AB": 1, "MIG-second": 2, "MIG-GPU-0abc/2/0": 2, "1": -1} {
		if got := inventory.find(token); got != want {
			t.Errorf("%s is at %d, want %d", token, got, want)
		}
	}
	expectVisible(t, inventory, map[string]string{"": "MIG-first:1 MIG-second:2"})
}

func TestLinksFollowTheHardwareWhenTokensAreRenumbered(t *testing.T) {
	inventory := reported(t, report.GPU{}, report.GPU{}, report.GPU{Links: []int{0, 0, 0, 4}}, report.GPU{Links: []int{0, 0, 4, 0}})
	gpus, own := inventory.Select(environment("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3 CUDA_VISIBLE_DEVICES=0,1"))
	if !own.Equal(idset.Of(0, 1)) || gpus[0].UUID != "GPU-2abc" || !slices.Equal(gpus[0].Links, []int{0, 4, 0, 0}) {
		t.Errorf("the caller has %s of %+v", own, gpus)
	}
}

func TestExtendingAnInventoryMovesNoDevice(t *testing.T) {
	probe := Probe{Root: t.TempDir()}
	callers := rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom(strings.Fields("0 1 4 9 MIG-a GPU-f"))))
	rapid.Check(t, func(r *rapid.T) {
		inventory := Inventory{Source: Kernel}
		for _, tokens := range callers.Draw(r, "callers") {
			env := environment("CUDA_VISIBLE_DEVICES=" + strings.Join(tokens, ","))
			extended, err := inventory.Extend(env, probe)
			if err != nil || !extended.Covers(env) {
				r.Fatalf("%v is not covered: %v", tokens, err)
			}
			for position, device := range inventory.Devices {
				if extended.Devices[position].Token != device.Token {
					r.Fatalf("%v moved %s", tokens, device.Token)
				}
			}
			inventory = extended
		}
	})
}
