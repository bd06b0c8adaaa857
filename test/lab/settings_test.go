package lab

// This file checks steps as a site's settings make them, and glaunchctl check.

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabTailoredSite(t *testing.T) {
	harness.Need(t, "cc", "/usr/include/slurm/spank.h")
	harness.LabChecks(t, `-N 2 -c "$(lab/tailored/configure)"`, "site-hooks", "site-limits", "site-variables", "shell-from-srun", "suspension")
}

func TestLabSettingHandsOver(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm26}, "-N 1 -c <(echo VSizeFactor=200)", "setting-hands-over")
}

func TestLabCheck(t *testing.T) {
	harness.Need(t, "jq")
	harness.LabChecksOn(t, harness.EveryRelease, `-N 2 -n "$(slurmd -C | sed -n '1s/^NodeName=[^ ]* //p') Gres=gpu:4" -g lab/gres.conf`, "check")
}

func TestLabCheckInOtherPlaces(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm26}, "-N 2", "check-elsewhere", "check-fails")
}
