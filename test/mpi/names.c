// Rank 0 publishes a port, and the last rank looks it up. With an argument, that one connects to it too.
#include <mpi.h>
#include <stdio.h>

static void meet(int serves, const char *port) {
	MPI_Comm other;
	int word = serves ? 0 : 42;
	if (serves) {
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
		MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
		printf("received %d\n", word);
	} else {
		MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
		MPI_Send(&word, 1, MPI_INT, 0, 0, other);
	}
	MPI_Comm_disconnect(&other);
}

static const char *look_up(char *port) {
	return MPI_Lookup_name("oracle", MPI_INFO_NULL, port) == MPI_SUCCESS ? "found" : "absent";
}

int main(int argc, char **argv) {
	int rank, size, connects = argc > 1;
	char port[MPI_MAX_PORT_NAME] = "somewhere";
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (rank == 0 && connects)
		MPI_Open_port(MPI_INFO_NULL, port);
	if (rank == 0)
		MPI_Publish_name("oracle", MPI_INFO_NULL, port);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1) {
		*port = 0;
		printf("published: %s\n", look_up(port));
	}
	if (connects && (rank == 0 || rank == size - 1))
		meet(rank == 0, port);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		MPI_Unpublish_name("oracle", MPI_INFO_NULL, port);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1 && !connects) {
		MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
		printf("withdrawn: %s\n", look_up(port));
	}
	return MPI_Finalize();
}
