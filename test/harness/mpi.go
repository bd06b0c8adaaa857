package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// MPIPrograms builds test/mpi's programs, once for each library, and returns the scripts' environment.
func MPIPrograms(t *testing.T) (env []string) {
	t.Helper()
	Slow(t)
	Need(t, "mpicc.mpich", "mpicc.openmpi", "/usr/include/slurm/pmi2.h", "/usr/include/slurm/pmi.h")
	dir := filepath.Join(Bin(t), "mpi")
	err := os.Mkdir(dir, 0o755)
	if err == nil {
		builds := [][]string{
			{"cp", "-r", "../mpi", dir + "/sources"},
			{"cc", "../mpi/pmi2.c", "-lpmi2", "-o", dir + "/pmi2"}, {"cc", "../mpi/slurm-pmi1.c", "-lpmi", "-o", dir + "/slurm-pmi1"},
		}
		for _, library := range []string{"mpich", "openmpi"} {
			for _, name := range []string{"hello", "layout", "mishap", "names", "spawn"} {
				builds = append(builds, []string{"mpicc." + library, "../mpi/" + name + ".c", "-o", dir + "/" + name + "." + library})
			}
		}
		for _, build := range builds {
			if output, err := exec.Command(build[0], build[1:]...).CombinedOutput(); err != nil {
				t.Fatalf("%q: %v\n%s", build, err, output)
			}
		}
	}
	return []string{"PROGRAMS=" + dir, "SCRIPTS=" + Project() + "/test/mpi"}
}

// ExpectMPI compares a script's output with the .out files of test/mpi that are named.
func ExpectMPI(t *testing.T, got Result, names ...string) {
	t.Helper()
	want := ""
	for _, name := range names {
		want += ReadFile(t, "../mpi/"+name+".out")
	}
	if got.Stdout != want {
		t.Errorf("got:\n%s\nwant:\n%s\nstderr: %.4000s", got.Stdout, want, got.Stderr)
	}
}
