// The last rank goes wrong in the way that the argument names, while the others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(char **argv, const char *mishap) { return strcmp(argv[1], mishap) == 0; }

int main(int argc, char **argv) {
	int last = atoi(getenv("SLURM_PROCID")) == atoi(getenv("SLURM_NTASKS")) - 1;
	if (last && is(argv, "die-early"))
		return 7;
	if (last && is(argv, "skip"))
		return 0;
	MPI_Init(&argc, &argv);
	MPI_Barrier(MPI_COMM_WORLD);
	if (last && is(argv, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 42);
	if (last && is(argv, "die"))
		raise(SIGKILL);
	if (last && is(argv, "quit"))
		return 3;
	if (is(argv, "no-finalize") || is(argv, "die-alone")) {
		if (!last)
			usleep(500000), puts("results written");
		return last && is(argv, "die-alone") ? 3 : 0;
	}
	if (last && is(argv, "hang")) {
		puts("hanging");
		fflush(stdout);
		pause();
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return last && is(argv, "fail-late") ? 5 : 0;
}
