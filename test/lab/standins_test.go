package lab

// This file runs the stand-ins for squeue, scancel, sacct and sstat beside the real ones.

import (
	"testing"

	"glaunch/test/harness"
)

const standInsLab = "-N 2 -c lab/accounts.conf"

func TestStandInsWithoutAccounts(t *testing.T) {
	harness.Need(t, "python3")
	harness.LabChecks(t, standInsLab, "smartsim", "handed-over-ids", "from-outside", "leased-items")
}

func TestStandInsWithAccounts(t *testing.T) {
	harness.Need(t, "python3", "slurmdbd", "mariadbd")
	harness.LabChecks(t, standInsLab, "keep-accounts", "same-as-slurm", "smartsim", "handed-over-ids")
}
