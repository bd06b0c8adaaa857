package harness

// This file starts throw-away Slurm clusters, of each release that glaunch is tested on.

import (
	"os"
	"strings"
	"testing"
	"time"
)

// LabLimit is for all the checks that share one cluster.
const LabLimit = 6 * time.Minute

// A Release is this machine's Slurm, or that of a Debian suite which scripts/debian-root has installed.
type Release struct{ Name, suite string }

var (
	Slurm22 = Release{Name: "22.05"}
	Slurm24 = Release{Name: "24.11", suite: "trixie"}
	Slurm26 = Release{Name: "26.05", suite: "forky"}

	OldestAndNewest = []Release{Slurm22, Slurm26}
	EveryRelease    = []Release{Slurm22, Slurm24, Slurm26}
)

func (r Release) Need(t *testing.T) {
	t.Helper()
	Slow(t)
	NeedRoot(t)
	if r.suite == "" {
		Need(t, "slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
		return
	}
	if _, err := os.Stat("/var/tmp/debian-root/" + r.suite); err != nil {
		t.Skipf("needs Slurm %s, which `scripts/debian-root %s true` installs", r.Name, r.suite)
	}
}

// Run runs bash among the release's programs, in $WORK. That folder, which all nodes and users
// see, holds the labs' tools and copies of test/lab ($LAB) and test/vm/site ($SITE).
func (r Release) Run(t *testing.T, limit time.Duration, env []string, script string) Result {
	t.Helper()
	r.Need(t)
	work, err := os.MkdirTemp("/var/tmp", "glaunch-lab-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	enter := ""
	if r.suite != "" {
		enter = "./debian-root " + r.suite
	}
	env = append(env, "PROJECT="+Project(), "WORK="+work, "LAB="+work+"/lab", "SITE="+work+"/site", "BIN="+Bin(t),
		"XDG_STATE_HOME="+work+"/kept", "RELEASE="+r.Name, "INSIDE="+script)
	return RunWithin(t, limit, env, `cd "$WORK" &&
		cp -r "$PROJECT"/test/{lab,vm/site} "$PROJECT"/scripts/{slurm-lab,site-lab,numa-vm,debian-root} . && chmod -R a+rX . &&
		`+enter+` bash -c 'mkdir -p -m 700 "$GLAUNCH_STATE_DIR" && eval "$INSIDE"'`)
}

// LabScript runs bash on the login host of a new cluster, in a folder that all nodes share.
// options are those of scripts/slurm-lab, such as "-N 3". lab/lib.sh is loaded.
func (r Release) LabScript(t *testing.T, options, script string) Result {
	t.Helper()
	return r.Run(t, LabLimit, []string{"SCRIPT=" + script}, `./slurm-lab `+options+` bash -c 'source "$LAB/lib.sh"; eval "$SCRIPT"'`)
}

// LabChecks runs scripts of test/lab one after another in one cluster, once for the oldest Slurm and once for the newest.
func LabChecks(t *testing.T, options string, names ...string) {
	LabChecksOn(t, OldestAndNewest, options, names...)
}

func LabChecksOn(t *testing.T, releases []Release, options string, names ...string) {
	ForEachRelease(t, releases, func(t *testing.T, release Release) {
		ChecksTogether(t, names, func(chosen string) Result { return release.LabScript(t, options, "run_checks "+chosen) })
	})
}

// ForEachRelease makes a parallel subtest for each.
func ForEachRelease(t *testing.T, releases []Release, test func(*testing.T, Release)) {
	t.Parallel()
	for _, release := range releases {
		t.Run(release.Name, func(t *testing.T) {
			release.Need(t)
			t.Parallel()
			test(t, release)
		})
	}
}

// ChecksTogether makes each check a subtest, and calls run once with the names of those that -run chose.
func ChecksTogether(t *testing.T, names []string, run func(chosen string) Result) {
	var chosen []string
	var got Result
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			chosen = append(chosen, name)
			t.Parallel() // waits for the parent to return
			_, rest, _ := strings.Cut(got.Stdout, "=== "+name+"\n")
			output, _, _ := strings.Cut(rest, "=== ")
			ExpectChecks(t, output)
			if t.Failed() {
				t.Logf("the lab's own messages:\n%s", got.Stderr)
			}
		})
	}
	if len(chosen) > 0 {
		got = run(strings.Join(chosen, " "))
	}
}
