package vm

import (
	"testing"

	"glaunch/test/harness"
)

func TestStacksUnderYama(t *testing.T) {
	needVM(t)
	harness.Need(t, "eu-stack", "setpriv")
	t.Parallel()
	got := harness.Slurm22.Run(t, harness.LabLimit, nil, `cp "$PROJECT/test/vm/yama.sh" . && chmod a+r yama.sh && ./numa-vm 1 1 1 env LAB="$LAB" bash yama.sh`)
	harness.ExpectChecks(t, got.Stdout+got.Stderr)
}
