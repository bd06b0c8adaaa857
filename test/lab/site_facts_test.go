package lab

// This file checks that a step gets srun's result at sites of many kinds, or goes to srun.

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabWrappers(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 1", "wrappers")
}

const twoVendors = `-g lab/vendors.conf -n "CPUs=2 RealMemory=2000 Gres=gpu:2,fpga:1"`

func TestLabWholeEnvironment(t *testing.T) {
	harness.Need(t, "cc", "/usr/include/slurm/spank.h")
	harness.LabChecks(t, `-N 2 -c <(cat "$(lab/tailored/configure)"; echo GresTypes=gpu,fpga) `+twoVendors, "whole-environment")
}

func TestLabNothingIsGuessed(t *testing.T) {
	harness.LabChecks(t, `-N 1 -c <(echo GresTypes=gpu,fpga) `+twoVendors, "failing-queries", "beside-srun")
}

func TestLabSharedMemory(t *testing.T) {
	const enforced = `<(printf '%s\n' JobAcctGatherType=jobacct_gather/linux JobAcctGatherParams=OverMemoryKill)`
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 1 -c "+enforced, "shared-memory")
}
