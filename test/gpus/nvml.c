/* A stand-in for libnvidia-ml.so.1, for machines without a GPU.
 *
 * STANDIN_GPUS    the GPUs, split by spaces. Each is MINOR:CPUS[:TRAIT], where CPUS is in the kernel's
 *                 list format and TRAIT is busy, lost, dying, forbidden, mig, switched or small.
 * STANDIN_LOG     a file that gets a line at each initialisation.
 * STANDIN_HANG    makes initialisation hang.
 *
 * GPUs 0 and 1 share two links, 1 and 2 one, 2 and 3 three. -DMINIMAL leaves out all that is optional.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, GPU_IS_LOST = 15 };
enum { MAX_GPUS = 16, MIG_SLOTS = 3, SWITCH_LINKS = 6, REMOTE_GPU = 0, REMOTE_SWITCH = 2 };

struct device {
	int index, minor, slot; /* slot is 0 for a whole GPU */
	char cpus[256], trait[16];
};

struct pci {
	char legacy[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char address[32];
};

static struct device gpus[MAX_GPUS];
static unsigned count;

static int is(const struct device *gpu, const char *trait) { return strcmp(gpu->trait, trait) == 0; }

static void add_gpu(const char *text) {
	struct device *gpu = &gpus[count];
	const char *trait = strchr(strchr(text, ':') + 1, ':');
	gpu->index = count++;
	sscanf(text, "%d:%255[^:]", &gpu->minor, gpu->cpus);
	snprintf(gpu->trait, sizeof gpu->trait, "%s", trait ? trait + 1 : "");
}

int nvmlInit_v2(void) {
	if (getenv("STANDIN_LOG")) {
		FILE *log = fopen(getenv("STANDIN_LOG"), "a");
		fprintf(log, "%d\n", getpid());
		fclose(log);
	}
	while (getenv("STANDIN_HANG"))
		pause();
	for (char *text = strtok(strdup(getenv("STANDIN_GPUS")), " "); text; text = strtok(NULL, " "))
		add_gpu(text);
	return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *result) {
	*result = count;
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **result) {
	*result = &gpus[index];
	return is(*result, "lost") ? GPU_IS_LOST : is(*result, "forbidden") ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetUUID(struct device *gpu, char *text, unsigned size) {
	snprintf(text, size, "%s-%dabc%04d-0000-0000-0000-000000000000", gpu->slot ? "MIG" : "GPU", gpu->index, gpu->slot);
	return is(gpu, "dying") ? GPU_IS_LOST : SUCCESS;
}

#ifndef MINIMAL

int nvmlDeviceGetName(struct device *gpu, char *text, unsigned size) {
	snprintf(text, size, "Stand-in %s%s", is(gpu, "small") ? "T4" : "A100", gpu->slot ? " MIG 1g.5gb" : "");
	return SUCCESS;
}

int nvmlDeviceGetMinorNumber(struct device *gpu, unsigned *result) {
	*result = gpu->minor;
	return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(struct device *gpu, struct pci *result) {
	*result = (struct pci){.bus = 0xCA + gpu->index};
	snprintf(result->address, sizeof result->address, "00000000:%02X:00.0", result->bus);
	return SUCCESS;
}

int nvmlDeviceGetCpuAffinity(struct device *gpu, unsigned words, unsigned long *mask) {
	memset(mask, 0, words * sizeof *mask);
	for (char *at = gpu->cpus; *at; at += *at == ',') {
		unsigned long first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
		for (unsigned long cpu = first; cpu <= last && cpu / 64 < words; cpu++)
			mask[cpu / 64] |= 1UL << cpu % 64;
	}
	return SUCCESS;
}

/* The GPU at the other end of a link, or -1. */
static int peer(struct device *gpu, unsigned link) {
	static const char *peers[] = {"11", "002", "1333", "222"};
	if (gpu->index > 3 || link >= strlen(peers[gpu->index]))
		return -1;
	unsigned other = peers[gpu->index][link] - '0';
	return other < count ? (int)other : -1;
}

int nvmlDeviceGetNvLinkState(struct device *gpu, unsigned link, int *active) {
	*active = is(gpu, "switched") ? link < SWITCH_LINKS : peer(gpu, link) >= 0;
	return link < 12 ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(struct device *gpu, unsigned link, int *kind) {
	(void)link;
	*kind = is(gpu, "switched") ? REMOTE_SWITCH : REMOTE_GPU;
	return SUCCESS;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(struct device *gpu, unsigned link, struct pci *result) {
	return peer(gpu, link) < 0 ? NOT_SUPPORTED : nvmlDeviceGetPciInfo_v3(&gpus[peer(gpu, link)], result);
}

int nvmlDeviceGetMigMode(struct device *gpu, unsigned *current, unsigned *pending) {
	*current = *pending = is(gpu, "mig");
	return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(struct device *gpu, unsigned *result) {
	*result = is(gpu, "mig") ? MIG_SLOTS : 0;
	return SUCCESS;
}

/* The first slot is empty, as after an instance was destroyed. */
int nvmlDeviceGetMigDeviceHandleByIndex(struct device *gpu, unsigned slot, struct device **result) {
	static struct device instances[MAX_GPUS][MIG_SLOTS];
	*result = &instances[gpu->index][slot];
	**result = *gpu;
	(*result)->slot = slot;
	return slot == 0 ? NOT_FOUND : SUCCESS;
}

int nvmlDeviceGetGpuInstanceId(struct device *instance, unsigned *result) {
	*result = instance->slot;
	return SUCCESS;
}

int nvmlDeviceGetComputeInstanceId(struct device *instance, unsigned *result) {
	(void)instance;
	*result = 0;
	return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(struct device *gpu, unsigned rates[2]) {
	rates[0] = rates[1] = is(gpu, "busy") ? 87 : 0;
	return is(gpu, "mig") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct device *gpu, unsigned long long total_free_used[3]) {
	total_free_used[0] = 40ULL << 30;
	total_free_used[2] = is(gpu, "busy") ? 12ULL << 30 : 0;
	total_free_used[1] = total_free_used[0] - total_free_used[2];
	return SUCCESS;
}

#endif
