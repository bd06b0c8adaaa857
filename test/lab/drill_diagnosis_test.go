package lab

import (
	"testing"
	"time"

	"glaunch/test/harness"
)

// The drill's short form: each fault in an MPI program, and two in real PyTorch.
func TestDrillDiagnosis(t *testing.T) {
	harness.Need(t, "mpicc.mpich", "eu-stack", "jq", "/opt/torch/bin/torchrun")
	t.Parallel()
	got := harness.Slurm22.Run(t, 10*time.Minute, nil, `drill=$PROJECT/scripts/drill-diagnosis
		"$drill" -n 6 -p mpich "$BIN" && "$drill" -n 1 -p torch -f throw "$BIN" && "$drill" -n 1 -p torchrun -f kill "$BIN"`)
	if got.Status != 0 {
		t.Error(got.Stdout, got.Stderr)
	}
}
