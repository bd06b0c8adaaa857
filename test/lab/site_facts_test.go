package lab

// This file checks that a step gets srun's result at sites of many kinds, or goes to srun.

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabWrappers(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 1", "wrappers")
}
