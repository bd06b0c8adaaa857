package test

// This file runs the stand-ins for squeue, scancel, sacct and sstat beside the real ones.

import "testing"

const standInsLab = "-N 2 -c lab/accounts.conf"

func TestStandInsWithoutAccounts(t *testing.T) {
	need(t, "python3")
	labChecks(t, standInsLab, "smartsim", "handed-over-ids", "from-outside")
}

func TestStandInsWithAccounts(t *testing.T) {
	need(t, "python3", "slurmdbd", "mariadbd")
	labChecks(t, standInsLab, "keep-accounts", "same-as-slurm", "smartsim", "handed-over-ids")
}
