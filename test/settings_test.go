package test

// This file checks steps as a site's settings make them, and glaunchctl check.

import "testing"

func TestLabTailoredSite(t *testing.T) {
	need(t, "cc", "/usr/include/slurm/spank.h")
	labChecks(t, `-N 2 -c "$(lab/tailored/configure)"`, "site-hooks", "site-limits", "site-variables", "shell-from-srun", "suspension")
}

func TestLabSettingHandsOver(t *testing.T) {
	labChecksOn(t, []slurmRelease{slurm26}, "-N 1 -c <(echo VSizeFactor=200)", "setting-hands-over")
}

func TestLabCheck(t *testing.T) {
	need(t, "jq")
	labChecksOn(t, everyRelease, `-N 2 -n "$(slurmd -C | sed -n '1s/^NodeName=[^ ]* //p') Gres=gpu:4" -g lab/gres.conf`, "check")
}

func TestLabCheckInOtherPlaces(t *testing.T) {
	labChecksOn(t, []slurmRelease{slurm26}, "-N 2", "check-elsewhere", "check-fails")
}
