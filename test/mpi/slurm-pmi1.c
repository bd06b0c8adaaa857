// A client of Slurm's PMI-1 library. Each of two ranks prints what the other has put.
#include <slurm/pmi.h>
#include <stdio.h>

int main(void) {
	int spawned, rank;
	char space[256], heard[64] = "nothing", *keys[] = {"first", "second"};
	PMI_Init(&spawned);
	PMI_Get_rank(&rank);
	PMI_KVS_Get_my_name(space, sizeof space);
	PMI_KVS_Put(space, keys[rank], keys[rank]);
	PMI_KVS_Commit(space);
	PMI_Barrier();
	PMI_KVS_Get(space, keys[!rank], heard, sizeof heard);
	puts(heard);
	return PMI_Finalize();
}
