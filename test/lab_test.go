package test

// This file runs the scripts of test/lab against real Slurm daemons.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// labScript runs bash on the login host of a new cluster, in a folder that all nodes share.
// options are those of scripts/slurm-lab, such as "-N 3". lab/lib.sh is loaded, and $LAB is its folder.
func labScript(t *testing.T, options, script string) result {
	t.Helper()
	slow(t)
	needRoot(t)
	need(t, "slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
	work, err := os.MkdirTemp("/var/tmp", "glaunch-lab-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	scripts, err := filepath.Abs("lab")
	if err != nil {
		t.Fatal(err)
	}
	env := []string{"LAB=" + scripts, "WORK=" + work, "BIN=" + bin(t), "SCRIPT=" + script}
	return runScript(t, env, `cp -r "$LAB" "$WORK/lab" && cp "$LAB/../../scripts/slurm-lab" "$WORK" && cd "$WORK" && LAB=$WORK/lab &&
		./slurm-lab `+options+` bash -c 'source "$LAB/lib.sh"; eval "$SCRIPT"'`)
}

// labChecks runs scripts one after another in one cluster, each as a subtest.
func labChecks(t *testing.T, options string, names ...string) {
	t.Parallel()
	got := labScript(t, options, "run_checks "+strings.Join(names, " "))
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			_, rest, _ := strings.Cut(got.stdout, "=== "+name+"\n")
			output, _, _ := strings.Cut(rest, "=== ")
			if strings.Contains(output, "FAILED") || !strings.Contains(output, "all checks ran\n") {
				t.Errorf("%s\nthe lab's own messages:\n%s", output, got.stderr)
			}
		})
	}
}

func TestLabSteps(t *testing.T) {
	labChecks(t, "-N 3", "same-as-srun", "concurrent", "streams", "hand-over", "salloc", "heterogeneous", "two-hubs")
}

func TestLabSignals(t *testing.T) { labChecks(t, "-N 3", "job-signals", "cancel") }

func TestLabFaults(t *testing.T) {
	need(t, "setpriv", "ss", "python3")
	labChecks(t, "-N 3", "faults", "strangers")
}

func TestLabSite(t *testing.T) {
	labChecks(t, `-N 3 -n "$(slurmd -C | sed -n '1s/^NodeName=[^ ]* //p') Gres=gpu:4 Features=fast" -g lab/gres.conf -c lab/site.conf`, "site")
}

func TestLabSSH(t *testing.T) {
	need(t, "/usr/sbin/sshd", "ssh", "ssh-keygen")
	labChecks(t, "-N 2", "ssh")
}
