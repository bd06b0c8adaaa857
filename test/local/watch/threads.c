/* Keeps every OpenMP thread busy for the seconds that the argument gives. */
#include <omp.h>
#include <stdlib.h>

static void compute(double until) {
	while (omp_get_wtime() < until)
		;
}

int main(int argc, char **argv) {
	double until = omp_get_wtime() + atof(argv[argc - 1]);
#pragma omp parallel
	compute(until);
}
