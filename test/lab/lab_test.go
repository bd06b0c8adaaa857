package lab

// This file runs the scripts beside it against real Slurm daemons.

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabSteps(t *testing.T) {
	harness.LabChecks(t, "-N 3", "same-as-srun", "concurrent", "streams", "hand-over", "salloc", "heterogeneous", "two-coordinators")
}

func TestLabSignals(t *testing.T) { harness.LabChecks(t, "-N 3", "job-signals", "cancel") }

func TestLabFaults(t *testing.T) {
	harness.Need(t, "setpriv", "ss", "python3")
	harness.LabChecks(t, "-N 3", "faults", "strangers")
}

func TestLabSite(t *testing.T) {
	harness.LabChecks(t, `-N 3 -n "$(slurmd -C | sed -n '1s/^NodeName=[^ ]* //p') Gres=gpu:4 Features=fast" -g lab/gres.conf -c lab/site.conf`, "site")
}

func TestLabSSH(t *testing.T) {
	harness.Need(t, "/usr/sbin/sshd", "ssh", "ssh-keygen")
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "ssh") // the lab lends only its hosts
}

func TestLabFarm(t *testing.T) { harness.LabChecks(t, "-N 2", "farm") }

func TestLabLedgerServer(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "ledger-server") // Slurm only lends its hosts
}

func TestLabSilence(t *testing.T) { harness.LabChecks(t, "-N 3", "silence") }

func TestLabSurvival(t *testing.T) { harness.LabChecks(t, "-N 3", "survival") }

func TestLabOneJob(t *testing.T) { harness.LabChecks(t, "-N 2", "one-job", "callers") }

func TestLabDebugLog(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 3", "debug-log")
}

func TestLabOutputMemory(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 6", "output-memory")
}
