package lab

// This file runs the stand-ins for Slurm's commands beside the real ones.

import (
	"testing"

	"glaunch/test/harness"
)

const standInsLab = "-N 2 -c lab/accounts.conf"

func TestStandInsWithoutAccounts(t *testing.T) {
	harness.Need(t, "python3")
	harness.LabChecks(t, standInsLab, "smartsim", "handed-over-ids", "from-outside", "leased-items", "kept-records", "sent-in")
}

func TestStandInsWithAccounts(t *testing.T) {
	harness.Need(t, "python3", "slurmdbd", "mariadbd")
	harness.LabChecks(t, standInsLab, "keep-accounts", "same-as-slurm", "smartsim", "handed-over-ids", "kept-records")
}

func TestStandInsUnderStepmgr(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm26}, "-N 2 -c lab/stepmgr.conf", "stepmgr")
}
