package lab

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabHang(t *testing.T) {
	harness.Need(t, "mpicc.mpich", "eu-stack", "py-spy", "jq", "/usr/lib/python3/dist-packages/mpi4py")
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 3", "hang")
}

func TestLabPeakMemory(t *testing.T) {
	harness.Need(t, "jq")
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 1", "peak-memory")
}

func TestLabStallCutOff(t *testing.T) {
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "stall-cut-off")
}
