/* An MPI program in which one rank meets the fault that the variables FAULT, CULPRIT, AT, MESSAGE and LINGER describe. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }
static int number(const char *name) { return atoi(getenv(name)); }

static void compute(double seconds) {
	for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
		for (volatile int spin = 0; spin < 200000; spin++)
			;
}

static void meet_the_fault(void) {
	if (is("throw")) {
		fprintf(stderr, "%s\n", getenv("MESSAGE"));
		sleep(number("LINGER"));
		if (number("AT") % 2)
			MPI_Abort(MPI_COMM_WORLD, 3);
		exit(3);
	}
	if (is("crash"))
		raise(number("AT") % 2 ? SIGSEGV : SIGABRT);
	if (is("kill"))
		raise(SIGKILL);
	for (int chunks = 0; is("memory") && chunks < 40; chunks++)
		memset(malloc(32 << 20), 1, 32 << 20);
	while (is("hang") || is("memory"))
		pause();
}

int main(int argc, char **argv) {
	int rank, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == number("NOISY"))
		fprintf(stderr, "%s\n", getenv("NOISE"));
	for (int step = 0; step < 100000; step++) {
		compute(is("slow") && rank == number("CULPRIT") ? 0.5 : 0.02);
		if (rank == number("CULPRIT") && step == number("AT"))
			meet_the_fault();
		MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		if (rank == 0)
			printf("step %d\n", step), fflush(stdout);
	}
	MPI_Finalize();
}
