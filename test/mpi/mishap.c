// The last rank goes wrong in the way that the argument names, while the others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(char **argv, const char *mishap) { return strcmp(argv[1], mishap) == 0; }

static void try_to_spawn(void) {
	MPI_Comm children;
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	int status = MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
	puts(status == MPI_SUCCESS ? "spawned" : "refused");
}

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
		return 0;
	if (last && is(argv, "spawn"))
		try_to_spawn();
	if (last && is(argv, "hang")) {
		puts("hanging");
		fflush(stdout);
		pause();
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return last && is(argv, "fail-late") ? 5 : 0;
}
