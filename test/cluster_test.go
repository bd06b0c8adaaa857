package test

// This file starts throw-away Slurm clusters, of each release that glaunch is tested on.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// labLimit is for all the checks that share one cluster.
const labLimit = 6 * time.Minute

// A slurmRelease is this machine's Slurm, or that of a Debian suite which scripts/debian-root has installed.
type slurmRelease struct{ name, suite string }

var (
	slurm22 = slurmRelease{name: "22.05"}
	slurm24 = slurmRelease{name: "24.11", suite: "trixie"}
	slurm26 = slurmRelease{name: "26.05", suite: "forky"}

	oldestAndNewest = []slurmRelease{slurm22, slurm26}
	everyRelease    = []slurmRelease{slurm22, slurm24, slurm26}
)

func (r slurmRelease) need(t *testing.T) {
	t.Helper()
	slow(t)
	needRoot(t)
	if r.suite == "" {
		need(t, "slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
	} else if _, err := os.Stat("/var/tmp/debian-root/" + r.suite); err != nil {
		t.Skipf("needs Slurm %s, which `scripts/debian-root %s true` installs", r.name, r.suite)
	}
}

// run runs bash among the release's programs, in $WORK. That folder, which all nodes and users
// see, holds the labs' tools and copies of test/lab ($LAB) and test/site ($SITE).
func (r slurmRelease) run(t *testing.T, limit time.Duration, env []string, script string) result {
	t.Helper()
	r.need(t)
	work, err := os.MkdirTemp("/var/tmp", "glaunch-lab-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	project, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	enter := ""
	if r.suite != "" {
		enter = "./debian-root " + r.suite
	}
	env = append(env, "PROJECT="+project, "WORK="+work, "LAB="+work+"/lab", "SITE="+work+"/site", "BIN="+bin(t),
		"RELEASE="+r.name, "INSIDE="+script)
	return runScriptWithin(t, limit, env, `cd "$WORK" &&
		cp -r "$PROJECT"/test/{lab,site} "$PROJECT"/scripts/{slurm-lab,site-lab,numa-vm,debian-root} . && chmod -R a+rX . &&
		`+enter+` bash -c 'mkdir -p -m 700 "$GLAUNCH_STATE_DIR" && eval "$INSIDE"'`)
}

// labScript runs bash on the login host of a new cluster, in a folder that all nodes share.
// options are those of scripts/slurm-lab, such as "-N 3". lab/lib.sh is loaded.
func (r slurmRelease) labScript(t *testing.T, options, script string) result {
	t.Helper()
	return r.run(t, labLimit, []string{"SCRIPT=" + script}, `./slurm-lab `+options+` bash -c 'source "$LAB/lib.sh"; eval "$SCRIPT"'`)
}

// labChecks runs scripts of test/lab one after another in one cluster, once for the oldest Slurm and once for the newest.
func labChecks(t *testing.T, options string, names ...string) {
	labChecksOn(t, oldestAndNewest, options, names...)
}

func labChecksOn(t *testing.T, releases []slurmRelease, options string, names ...string) {
	forEachRelease(t, releases, func(t *testing.T, release slurmRelease) {
		checksTogether(t, names, func(chosen string) result { return release.labScript(t, options, "run_checks "+chosen) })
	})
}

// forEachRelease makes a parallel subtest for each.
func forEachRelease(t *testing.T, releases []slurmRelease, test func(*testing.T, slurmRelease)) {
	t.Parallel()
	for _, release := range releases {
		t.Run(release.name, func(t *testing.T) {
			release.need(t)
			t.Parallel()
			test(t, release)
		})
	}
}

// checksTogether makes each check a subtest, and calls run once with the names of those that -run chose.
func checksTogether(t *testing.T, names []string, run func(chosen string) result) {
	var chosen []string
	var got result
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			chosen = append(chosen, name)
			t.Parallel() // waits for the parent to return
			_, rest, _ := strings.Cut(got.stdout, "=== "+name+"\n")
			output, _, _ := strings.Cut(rest, "=== ")
			if strings.Contains(output, "FAILED") || !strings.Contains(output, "all checks ran\n") {
				t.Errorf("%s\nthe lab's own messages:\n%s", output, got.stderr)
			}
		})
	}
	if len(chosen) > 0 {
		got = run(strings.Join(chosen, " "))
	}
}
