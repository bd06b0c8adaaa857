// The smallest MPI program. It prints its place, or appends it to a file that it opens before MPI_Init.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	FILE *out = argc > 1 ? fopen(argv[1], "a") : stdout;
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	fprintf(out, "rank %d of %d\n", rank, size);
	return MPI_Finalize();
}
