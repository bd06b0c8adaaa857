// Rank 0 prints what the job looks like from inside: the sum of all ranks by allreduce, each rank's
// program number, and the lowest rank on each rank's node, which it reads from a shared-memory window.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int leader_by_shared_memory(int rank) {
	MPI_Comm node;
	MPI_Win window;
	MPI_Aint bytes;
	int unit, *cell;
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, &cell, &window);
	MPI_Win_fence(0, window);
	*cell = rank;
	MPI_Win_fence(0, window);
	MPI_Win_shared_query(window, 0, &bytes, &unit, &cell);
	int leader = *cell;
	MPI_Win_free(&window);
	MPI_Comm_free(&node);
	return leader;
}

static void print_all(const char *name, int value, int rank, int size) {
	int *values = malloc(size * sizeof(int));
	MPI_Gather(&value, 1, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD);
	for (int i = 0; rank == 0 && i < size; i++)
		printf("%s%d", i ? "," : name, values[i]);
	free(values);
}

int main(int argc, char **argv) {
	int rank, size, sum, *app, has_app;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &has_app);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	int leader = leader_by_shared_memory(rank);
	if (rank == 0)
		printf("size=%d sum=%d", size, sum);
	print_all(" leaders=", leader, rank, size);
	print_all(" apps=", has_app ? *app : -1, rank, size);
	if (rank == 0)
		printf("\n");
	return MPI_Finalize();
}
