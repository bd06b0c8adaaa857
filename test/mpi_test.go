package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// mpiPrograms builds test/mpi's programs, once for each library, and returns the scripts' environment.
func mpiPrograms(t *testing.T) (env []string) {
	t.Helper()
	slow(t)
	need(t, "mpicc.mpich", "mpicc.openmpi", "/usr/include/slurm/pmi2.h", "/usr/include/slurm/pmi.h")
	dir := filepath.Join(bin(t), "mpi")
	if os.Mkdir(dir, 0o755) == nil {
		builds := [][]string{
			{"cp", "-r", "mpi", dir + "/sources"},
			{"cc", "mpi/pmi2.c", "-lpmi2", "-o", dir + "/pmi2"}, {"cc", "mpi/slurm-pmi1.c", "-lpmi", "-o", dir + "/slurm-pmi1"},
		}
		for _, library := range []string{"mpich", "openmpi"} {
			for _, name := range []string{"hello", "layout", "mishap", "names"} {
				builds = append(builds, []string{"mpicc." + library, "mpi/" + name + ".c", "-o", dir + "/" + name + "." + library})
			}
		}
		for _, build := range builds {
			if output, err := exec.Command(build[0], build[1:]...).CombinedOutput(); err != nil {
				t.Fatalf("%q: %v\n%s", build, err, output)
			}
		}
	}
	scripts, _ := filepath.Abs("mpi")
	return []string{"PROGRAMS=" + dir, "SCRIPTS=" + scripts}
}

// mpiOnLoopback keeps the libraries off this machine's network.
func mpiOnLoopback(env ...string) []string {
	return append(env, "OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo")
}

// mpiExpect compares a script's output with the .out files of test/mpi that are named.
func mpiExpect(t *testing.T, got result, names ...string) {
	t.Helper()
	var want []byte
	for _, name := range names {
		part, err := os.ReadFile("mpi/" + name + ".out")
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, part...)
	}
	if diff := cmp.Diff(string(want), got.stdout); diff != "" {
		t.Errorf("-want +got:\n%s\nstderr: %.4000s", diff, got.stderr)
	}
}

func TestMPIOnOneNode(t *testing.T) {
	env := mpiOnLoopback(mpiPrograms(t)...)
	for _, c := range []struct{ script, library, needs string }{
		{"one-node", "mpich", ""}, {"one-node", "openmpi", ""}, {"mishaps", "mpich", ""}, {"mishaps", "openmpi", ""},
		{"harmless", "mpich", "python3"}, {"harmless", "openmpi", "python3"}, {"libpmix", "", "unshare"}, {"slow-reader", "", "pgrep"},
		{"wrong-offer", "", ""}, {"leftovers", "", "ss pgrep"}, {"ctest", "", "cmake ctest"},
	} {
		t.Run(strings.TrimSpace(c.script+" "+c.library), func(t *testing.T) {
			need(t, strings.Fields(c.needs)...)
			mpiExpect(t, runScript(t, env, `"$SCRIPTS"/`+c.script+".sh "+c.library), c.script)
		})
	}
}

func TestMPIInARehearsal(t *testing.T) {
	env := append(mpiPrograms(t), "GLAUNCH_CLUSTER=nodes=3,cores=2", "UCX_NET_DEVICES=lo")
	mpiExpect(t, runScript(t, env, `"$SCRIPTS"/three-nodes.sh`), "three-nodes")
}

func TestMPIAcrossSlurmNodes(t *testing.T) {
	needRoot(t)
	need(t, "slurmctld", "slurmd", "munged", "ip", "mpiexec.hydra", "mpirun.openmpi")
	env := append(mpiPrograms(t), "LINK="+bin(t)+"/srun-link")
	got := runScript(t, env, `
		"$SCRIPTS"/../../scripts/slurm-lab -N 3 sbatch --quiet --wait -N3 --exclusive -D / -o "$PROGRAMS/out" -e "$PROGRAMS/err" \
			--wrap 'unset GLAUNCH_STATE_DIR; "$SCRIPTS"/three-nodes.sh; cd "$PROGRAMS"; "$SCRIPTS"/slow-reader.sh; PATH=$LINK:$PATH "$SCRIPTS"/mpirun.sh'
		cat "$PROGRAMS/out"; cat "$PROGRAMS/err" >&2`)
	mpiExpect(t, got, "three-nodes", "slow-reader", "mpirun")
}

func TestMPIAsTheSiteHasIt(t *testing.T) {
	mpiPrograms(t)
	labChecksOn(t, []slurmRelease{slurm22}, "-N 2", "mpi-site", "mpi-submit")
}

func TestMPIOfNewerDebians(t *testing.T) {
	mpiPrograms(t)
	labChecksOn(t, []slurmRelease{slurm24, slurm26}, "-N 2", "mpi-libraries")
}
