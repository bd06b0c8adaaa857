package lab

import (
	"testing"

	"glaunch/test/harness"
)

func TestMPIAcrossSlurmNodes(t *testing.T) {
	harness.NeedRoot(t)
	harness.Need(t, "slurmctld", "slurmd", "munged", "ip", "mpiexec.hydra", "mpirun.openmpi")
	env := append(harness.MPIPrograms(t), "LINK="+harness.Bin(t)+"/srun-link")
	got := harness.Run(t, env, `
		"$SCRIPTS"/../../scripts/slurm-lab -N 3 sbatch --quiet --wait -N3 --exclusive -D / -o "$PROGRAMS/out" -e "$PROGRAMS/err" \
			--wrap 'unset GLAUNCH_STATE_DIR; "$SCRIPTS"/three-nodes.sh; cd "$PROGRAMS"; "$SCRIPTS"/slow-reader.sh; PATH=$LINK:$PATH "$SCRIPTS"/mpirun.sh'
		cat "$PROGRAMS/out"; cat "$PROGRAMS/err" >&2`)
	harness.ExpectMPI(t, got, "three-nodes", "slow-reader", "mpirun")
}

func TestMPIAsTheSiteHasIt(t *testing.T) {
	harness.MPIPrograms(t)
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "mpi-site", "mpi-submit")
}

func TestMPISpawnsAcrossSlurmNodes(t *testing.T) {
	harness.MPIPrograms(t)
	harness.Need(t, "/usr/lib/python3/dist-packages/mpi4py/__init__.py", "pgrep")
	harness.LabChecksOn(t, []harness.Release{harness.Slurm22}, "-N 2", "mpi-spawn")
}

func TestMPIOfNewerDebians(t *testing.T) {
	harness.MPIPrograms(t)
	harness.LabChecksOn(t, []harness.Release{harness.Slurm24, harness.Slurm26}, "-N 2", "mpi-libraries")
}
