package slurm

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

func recordedConfig(t *testing.T, path string) string {
	t.Helper()
	output, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestEachReleasesSettingsReadAlike(t *testing.T) {
	for _, release := range []string{"22.05", "24.11", "26.05"} {
		got := parseSite(recordedConfig(t, "testdata/config-"+release+".txt"))
		if got.Placement.Binding != engine.BindCores || got.Placement.GPUsInRankOrder != (release == "22.05") {
			t.Errorf("%s: %+v", release, got.Placement)
		}
		want := Site{
			Release: count(strings.Replace(release, ".", "", 1)), SpoolDir: "/tmp/slurmd", KillWait: DefaultKillWait, NodeTimeout: DefaultNodeTimeout, TaskProlog: "/bin/true", AppendOutput: true, VerboseBinding: true, PropagatesPriority: true, AgentsNice: process.Nice(), OverMemoryKill: true,
			UnpropagatedLimits: []int{unix.RLIMIT_CORE, unix.RLIMIT_MEMLOCK}, Placement: got.Placement, MpiDefault: got.MpiDefault,
			HandOver: []string{"the site's VSizeFactor (110 percent) limits each step's address space"},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", release, got, want)
		}
	}
}

func TestSiteDefaultsOfAStep(t *testing.T) {
	got := parseSite("KillOnBadExit = 1\nKillWait = 5 sec\nWaitTime = 60 sec\nMpiDefault = cray_shasta\nSrunEpilog = /Site/a=b\n" +
		"SelectTypeParameters = CR_CORE_MEMORY,CR_PACK_NODES,CR_CORE_DEFAULT_DIST_BLOCK\nTaskPluginParam = cores,autobind=threads,OOMKillStep\n")
	want := Site{
		KillOnBadExit: true, KillWait: 5 * time.Second, NodeTimeout: DefaultNodeTimeout, WaitTime: time.Minute, MPI: "cray_shasta", MpiDefault: "cray_shasta", SrunEpilog: "/Site/a=b", OOMKillStep: true,
		Placement: engine.SiteDefaults{BlockAcrossSockets: true, PackNodes: true, Binding: engine.BindCores, Fallback: engine.BindThreads},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := parseSite("MpiDefault = pmix_v4\nTaskPluginParam = (null type)\n"); !reflect.DeepEqual(got, Site{KillWait: DefaultKillWait, NodeTimeout: DefaultNodeTimeout, MpiDefault: "pmix_v4"}) {
		t.Errorf("got %+v", got)
	}
}

func TestLimitsThatStayBehind(t *testing.T) {
	for config, want := range map[string]int{
		"": 0, "PropagateResourceLimits = ALL": 0, "PropagateResourceLimits = NONE": 10, "PropagateResourceLimits = CORE,RLIMIT_STACK": 8,
		"PropagateResourceLimits = (null)\nPropagateResourceLimitsExcept = MEMLOCK": 1,
		"PropagateResourceLimitsExcept = ALL":                                       10, "PropagateResourceLimitsExcept = NONE": 0,
	} {
		if got := parseSite(config).UnpropagatedLimits; len(got) != want || want > 0 && !slices.Contains(got, unix.RLIMIT_MEMLOCK) {
			t.Errorf("%q keeps back %v", config, got)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	const confined = "TaskPlugin = task/cgroup\nConstrainRAMSpace = yes\nAllowedRAMSpace = 150.0%\nMinRAMSpace = 30MB\n"
	const sampled = "JobAcctGatherParams = UsePss,OverMemoryKill\n"
	for _, c := range []struct {
		config       string
		asked, limit int64
	}{
		{"", 100, 0}, {confined, 100, 150}, {confined, 10, 30}, {confined, 0, 0}, {sampled, 10, 10}, {confined + sampled, 100, 100},
		{confined + "TaskPlugin = task/affinity", 100, 0},
		{recordedConfig(t, "testdata/config-22.05-cgroups.txt"), 1, 30}, {recordedConfig(t, "testdata/config-26.05-cgroups.txt"), 99, 99},
	} {
		if got := parseSite(c.config).MemoryLimitMB(c.asked); got != c.limit {
			t.Errorf("%d MB under %.200q is limited to %d, want %d", c.asked, c.config, got, c.limit)
		}
	}
}

func TestOnlySomeValuesHandOver(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	expect := func(want int, lines ...string) {
		t.Helper()
		for _, line := range lines {
			key, _, _ := strings.Cut(line, " ")
			if got := parseSite(line).HandOver; len(got) != want || want > 0 && !strings.Contains(got[0], key) {
				t.Errorf("%s: %q", line, got)
			}
		}
	}
	expect(0, "SwitchType = switch/hpe_slingshot", "SwitchType = (null)", "SelectType = select/linear", "VSizeFactor = 0 percent",
		"CliFilterPlugins = cli_filter/syslog,user_defaults", "TopologyParam = TopoOptional", "PMIxEnv = (null)", "NewKey = 1")
	expect(1, "SwitchType = switch/cray_aries", "SelectType = select/new", "CliFilterPlugins = syslog,lua", "LaunchType = launch/poe",
		"TopologyParam = RoutePart,SwitchAsNodeRank", "PMIxEnv = A=1")
	if err := os.MkdirAll(filepath.Join(home, ".slurm", "defaults"), 0o700); err != nil {
		t.Fatal(err)
	}
	expect(1, "CliFilterPlugins = user_defaults")
}

func parseSite(output string) Site { return parseConfig(output).site() }
