package lab

import (
	"testing"
	"time"

	"glaunch/test/harness"
)

func TestLabRetries(t *testing.T) { harness.LabChecks(t, "-N 4", "retries") }

// The drill's short form.
func TestDrillRetries(t *testing.T) {
	harness.Need(t, "jq", "/opt/torch/bin/torchrun")
	t.Parallel()
	if got := harness.Slurm22.Run(t, 10*time.Minute, nil, `"$PROJECT/scripts/drill-retries" -n 2 -f 'crash bad' "$BIN"`); got.Status != 0 {
		t.Error(got.Stdout, got.Stderr)
	}
}
