package lab

import (
	"testing"

	"glaunch/test/harness"
)

func TestLabContainers(t *testing.T) {
	harness.Need(t, "cc", "eu-stack", "jq", "/usr/include/slurm/spank.h")
	harness.Slurm22.Need(t)
	t.Parallel()
	folder := harness.Bin(t) // which all of a lab's nodes see
	built := harness.Run(t, nil, `cd `+folder+` && cc -shared -fPIC -o container.so `+harness.Project()+`/test/lab/testdata/container.c &&
		echo "required $PWD/container.so" >plugstack.conf && echo "PlugStackConfig=$PWD/plugstack.conf" >container.conf`)
	if built.Status != 0 {
		t.Fatal(built.Stderr)
	}
	harness.ChecksTogether(t, []string{"containers", "plain-srun"}, func(chosen string) harness.Result {
		return harness.Slurm22.LabScript(t, "-N 2 -c "+folder+"/container.conf", "run_checks "+chosen)
	})
}
