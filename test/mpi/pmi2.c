// A client of Slurm's libpmi2. Each rank checks the store, the node attributes and the ring, and prints one line.
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) \
	if ((call) != PMI2_SUCCESS) \
	PMI2_Abort(1, #call)

int main(int argc, char **argv) {
	int spawned, size, rank, app, length, found, place, places;
	char job[256], key[PMI2_MAX_KEYLEN], own[64], next[PMI2_MAX_VALLEN], mapping[PMI2_MAX_VALLEN];
	char leader[PMI2_MAX_VALLEN], left[64], right[64];
	CHECK(PMI2_Init(&spawned, &size, &rank, &app));
	if (argc > 1 && rank == size - 1)
		PMI2_Abort(1, argv[1]);
	CHECK(PMI2_Job_GetId(job, sizeof job));
	CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));

	sprintf(key, "key-%d", rank);
	sprintf(own, "a=%d; b", rank);
	CHECK(PMI2_KVS_Put(key, own));
	CHECK(PMI2_KVS_Fence());
	sprintf(key, "key-%d", (rank + 1) % size);
	CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, next, sizeof next, &length));

	sprintf(own, "%d", rank);
	if (strcmp(getenv("SLURM_LOCALID"), "0") == 0)
		CHECK(PMI2_Info_PutNodeAttr("leader", own));
	CHECK(PMI2_Info_GetNodeAttr("leader", leader, sizeof leader, &found, 1));
	CHECK(PMIX_Ring(own, &place, &places, left, right, sizeof left));

	printf("%d of %d next=[%s] leader=%s ring=%s<%d>%s %s\n", rank, size, next, leader, left, place, right, mapping);
	return PMI2_Finalize();
}
