package sitecheck

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
)

func TestAnyValueSurvivesTheLaunchersOutput(t *testing.T) {
	long := strings.Repeat("\xff", 5000)
	var output strings.Builder
	output.WriteString("a prolog's line\n")
	if err := (task{"$A b": "two\nlines \"quoted\"", "$EMPTY": "", "$" + long: long + "1", "$LONG": long + "2"}).write(&output, "7"); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(output.String()) {
		if len(line) > 1000 {
			t.Errorf("srun would split a line of %d bytes", len(line))
		}
	}
	got := readTasks(output.String())[7]
	if len(got) != 4 || got["$A b"] != "two\nlines \"quoted\"" || got.value("$EMPTY") != "" || got["$LONG"] == got[shorten("$"+long)] {
		t.Errorf("%q", got)
	}
}

func TestProbeDescribesThisProcess(t *testing.T) {
	t.Setenv("SLURM_PROCID", "3")
	var output strings.Builder
	if err := Probe(process.NewSupervisor(), &output); err != nil {
		t.Fatal(err)
	}
	got := readTasks(output.String())[3]
	for _, property := range []string{"node", "directory", "CPUs", "umask", "user", "nice value", "limit NOFILE", "limit MEMLOCK", "/tmp", "$PATH"} {
		if got[property] == "" {
			t.Errorf("%s is missing from %q", property, got)
		}
	}
}

func TestGPUsAreComparedAsDevices(t *testing.T) {
	gpus := func(visible string, devices ...string) string {
		dev, own := t.TempDir(), task{}
		for _, device := range devices {
			if err := os.WriteFile(filepath.Join(dev, device), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		describeGPUs(own, func(name string) string { return map[string]string{"CUDA_VISIBLE_DEVICES": visible}[name] }, dev)
		return own.value("GPUs")
	}
	got := []string{gpus("0", "nvidia10"), gpus("1", "nvidia10", "nvidia9", "nvidiactl"), gpus("2,GPU-ab"), gpus("", "nvidia0")}
	if want := []string{"nvidia10", "nvidia10", "2,GPU-ab", unset}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichDifferencesCount(t *testing.T) {
	perStep := perStepVariables(map[int]task{0: {"$VNI": "1", "$SITE": "a", "CPUs": "0"}}, map[int]task{0: {"$VNI": "2", "$SITE": "a", "CPUs": "1"}})
	for _, c := range []struct {
		srun, glaunch task
		counts        bool
	}{
		{task{"CPUs": "0"}, task{"CPUs": "0-1"}, true},
		{task{"GPUs": "0"}, task{}, true},
		{task{"$SITE": "a"}, task{"$SITE": "b"}, true},
		{task{"$SLURM_NTASKS": "1"}, task{}, true},
		{task{}, task{"$NOT_EXPORTED": "1"}, true},
		{task{"$SLURM_STEP_GPUS": "1"}, task{"$SLURM_STEP_GPUS": "0,10"}, true},
		{task{"$SLURM_STEP_GPUS": "1"}, task{"$SLURM_STEP_GPUS": "2"}, false},
		{task{"$VNI": "3"}, task{}, true},
		{task{"$VNI": "3"}, task{"$VNI": "4"}, false},
		{task{"$SLURM_SRUN_COMM_PORT": "1"}, task{"$PMI_FD": "3", "$SLURM_OOM_KILL_STEP": "0"}, false},
	} {
		if got := compare(map[int]task{0: c.srun}, map[int]task{0: c.glaunch}, perStep); (len(got) > 0) != c.counts {
			t.Errorf("%q against %q: %q", c.srun, c.glaunch, got)
		}
	}
}

func TestDifferencesNameTheirRanks(t *testing.T) {
	srun := map[int]task{0: {"node": "a"}, 1: {"node": "a"}, 2: {"node": "b"}, 3: {"node": "b"}}
	glaunch := map[int]task{0: {"node": "a"}, 1: {"node": "b"}, 2: {"node": "a"}, 3: {"node": "b"}}
	if got := compare(srun, glaunch, nil); !reflect.DeepEqual(got, []Difference{{"node", "1-2", "a", "b"}}) {
		t.Errorf("%q", got)
	}
	delete(glaunch, 3)
	if got := compare(srun, glaunch, nil); !reflect.DeepEqual(got, []Difference{{"tasks", "all", "4", "3"}}) {
		t.Errorf("%q", got)
	}
}

func TestTrialsStaySmallAndFitTheJob(t *testing.T) {
	huge := slices.Repeat([]slurm.NodeAllocation{{Node: "n9", CPUs: 128, GPUs: 8}}, 1000)
	huge[0], huge[1] = slurm.NodeAllocation{Node: "n1", CPUs: 128, GPUs: 8}, slurm.NodeAllocation{Node: "n2", CPUIDs: idset.Of(0, 1, 2, 3, 4, 5), Threads: 2, GPUs: 2}
	var lines []string
	for _, trial := range trialsFor(huge, 1) {
		if lines = append(lines, trial.String()); !slices.Contains(trial.options, "-w") {
			t.Errorf("%q takes the whole job", trial)
		}
	}
	for _, want := range []string{"-N2 -n6 -w n[1-2] -c1", "-N2 -n4 -w n[1-2] -c1 --gpus-per-task=1"} {
		if !slices.Contains(lines, want) {
			t.Errorf("%q lacks %q", lines, want)
		}
	}
}
