package test

// This file runs the scripts of test/lab against real Slurm daemons.

import "testing"

func TestLabSteps(t *testing.T) {
	labChecks(t, "-N 3", "same-as-srun", "concurrent", "streams", "hand-over", "salloc", "heterogeneous", "two-coordinators")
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
	labChecksOn(t, []slurmRelease{slurm22}, "-N 2", "ssh") // the lab lends only its hosts
}
