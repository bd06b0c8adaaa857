// Builds communicators from an MPI session, with no MPI_Init: one of all ranks, and one each of the even and the odd ones in reverse.
#include <mpi.h>
#include <stdio.h>

static int sum_over(MPI_Group group, const char *tag, int value) {
	MPI_Comm comm, copy;
	int sum;
	MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_dup(comm, &copy);
	MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, copy);
	MPI_Comm_free(&copy);
	MPI_Comm_free(&comm);
	return sum;
}

static int use_session(int prints) {
	MPI_Session session;
	MPI_Group all, half;
	int rank, size, sets;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
	MPI_Group_rank(all, &rank);
	MPI_Group_size(all, &size);
	int last = size - 1 - (size - 1 - rank) % 2;
	MPI_Group_range_incl(all, 1, (int[][3]){{last, rank % 2, -2}}, &half);
	int of_all = sum_over(all, "all", rank), of_half = sum_over(half, rank % 2 ? "odd" : "even", rank);
	if (prints)
		printf("%d: all=%d half=%d%s\n", rank, of_all, of_half, sets < 2 ? " and no process sets" : "");
	MPI_Group_free(&half);
	MPI_Group_free(&all);
	return MPI_Session_finalize(&session);
}

// With an argument, it is the second session that prints.
int main(int argc, char **argv) { return (argc > 1 && use_session(0)) || use_session(1); }
