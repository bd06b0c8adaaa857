package vm

// Asks a real kernel with 2 sockets, 4 cores each and 2 threads a core what each task was given.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"glaunch/test/harness"
)

// A vmStep is a command line with, for each rank, the kernel's CPU list and, after a blank, its memory policy.
type vmStep struct {
	args  string
	ranks []string
}

type recordedCase struct {
	Args  string
	Tasks [][3]string // node, CPUs and GPUs
}

func vmSteps(t *testing.T) []vmStep {
	steps := []vmStep{
		{"-n3 --cpu-bind=ldoms", []string{"0-7 default", "8-15 default", "0-7 default"}},
		{"-n2 --cpu-bind=map_ldom:1,0", []string{"8-15 default", "0-7 default"}},
		{"-n2 --cpu-bind=mask_ldom:0x3,0x2", []string{"0-15 default", "8-15 default"}},
		{"-n2 -c2 --mem-bind=local", []string{"0-1 bind:0", "8-9 bind:1"}},
		{"-n2 --cpu-bind=rank_ldom --mem-bind=rank", []string{"0-7 bind:0", "8-15 bind:1"}},
		{"-n2 --mem-bind=mask_mem:0x2,0x3", []string{"0-7 bind:1", "8-15 bind:0-1"}},
		{"-n1 --mem-bind=prefer,map_mem:1", []string{"0-15 prefer:1"}},
		{"-n4 --cpu-bind=auto --mem-bind=local", []string{"0-3 bind:0", "4-7 bind:0", "8-11 bind:1", "12-15 bind:1"}},
		{"-n3 --cpu-bind=auto", []string{"0-3 default", "4-7 default", "8-11 default"}},
		{"-n2 -c3 --cpu-bind=auto", []string{"0-3 default", "8-11 default"}},
	}
	for _, c := range harness.ReadLines[recordedCase](t, "../cases/vm-whole/recorded.jsonl") {
		step := vmStep{args: c.Args}
		for _, task := range c.Tasks {
			step.ranks = append(step.ranks, task[1]+" default")
		}
		// Emulated processes start slowly, so each outcome is run once, and the largest not at all.
		isRepeat := slices.ContainsFunc(steps, func(earlier vmStep) bool { return slices.Equal(earlier.ranks, step.ranks) })
		if len(step.ranks) > 0 && len(step.ranks) < 10 && !isRepeat {
			steps = append(steps, step)
		}
	}
	return steps
}

func needVM(t *testing.T) {
	t.Helper()
	harness.Need(t, "qemu-system-x86_64", "busybox", "cpio", "modprobe")
	if kernels, _ := filepath.Glob("/boot/vmlinuz-*-amd64"); len(kernels) == 0 || runtime.GOARCH != "amd64" {
		t.Skip("needs an amd64 machine with Debian's linux-image-amd64")
	}
}

func TestBindingsOnANUMAKernel(t *testing.T) {
	harness.Slow(t)
	needVM(t)
	t.Parallel()
	steps := vmSteps(t)
	outputs := strings.Split(runInVM(t, vmScript(t, steps)), "== step\n")[1:]
	if len(outputs) != len(steps) {
		t.Fatalf("%d of %d steps ran: %q", len(outputs), len(steps), outputs)
	}
	for index, step := range steps {
		var want strings.Builder
		for rank, binding := range step.ranks {
			fmt.Fprintln(&want, rank, binding)
		}
		if got := strings.Join(slices.Sorted(strings.Lines(outputs[index])), ""); got != want.String() {
			t.Errorf("glaunch %s gives\n%swant\n%s", step.args, got, want.String())
		}
	}
}

func vmScript(t *testing.T, steps []vmStep) string {
	const probe = `while read -r key cpus; do [ "$key" = Cpus_allowed_list: ] && break; done </proc/self/status
read -r _ policy _ </proc/self/numa_maps
echo "$SLURM_PROCID $cpus $policy"`
	script := "set -f; probe='" + probe + "'\n"
	for _, step := range steps {
		script += fmt.Sprintf("echo == step; %s/glaunch -Q %s /bin/sh -c \"$probe\"\n", harness.Bin(t), step.args)
	}
	return script
}

// runInVM starts in the root folder, because the guest has a /tmp of its own.
func runInVM(t *testing.T, script string) string {
	vm, err := filepath.Abs("../../scripts/numa-vm")
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), vm, "2", "4", "2", "bash", "-c", script)
	command.Dir, command.Stderr = "/", os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}
