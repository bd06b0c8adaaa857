package lab

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabStateFolder(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "state-folder")
}
