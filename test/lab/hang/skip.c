/* The rank that the argument names never comes to the barrier. It spins, as those that wait for it do. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void read_the_mesh(void) {
	for (volatile int forever = 1; forever;)
		;
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	puts("started");
	fflush(stdout);
	if (rank == atoi(argv[1]))
		read_the_mesh();
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
