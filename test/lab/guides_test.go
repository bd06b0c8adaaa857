package lab

import (
	"testing"

	"glaunch/test/harness"
)

// Each guide's batch script runs as its page has it, from an installation outside the checkout.
func TestLabGuides(t *testing.T) {
	harness.Need(t, "cc", "cmake", "ctest", "mpicc.mpich", "/usr/include/slurm/spank.h")
	t.Parallel()
	got := harness.Slurm22.Run(t, harness.LabLimit, nil, `
		"$PROJECT/scripts/install" "$BIN" '' "$WORK/installed" &&
		cc -shared -fPIC -o container.so lab/testdata/container.c &&
		echo "required $WORK/container.so" >plugstack.conf &&
		./slurm-lab -N 3 -n "$(slurmd -C | sed -n '1s/^NodeName=[^ ]* //p') Gres=gpu:4" -g lab/gres.conf \
			-c <(echo "PlugStackConfig=$WORK/plugstack.conf") bash lab/guides.sh 2>&1`)
	harness.ExpectChecks(t, got.Stdout+got.Stderr)
}
