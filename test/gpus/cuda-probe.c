/* Prints the UUID of each GPU that the CUDA driver shows this process, after writing to and reading
 * from its memory, or "none". It needs no CUDA toolkit: cc -o cuda-probe cuda-probe.c -ldl
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { NO_DEVICE = 100, PATTERN = 0x600d600d };

static void *driver;

static void *function(const char *name) {
	void *found = dlsym(driver, name);
	if (!found) {
		fprintf(stderr, "cuda-probe: the driver lacks %s\n", name);
		exit(1);
	}
	return found;
}

static void check(const char *name, int status) {
	if (status != 0) {
		fprintf(stderr, "cuda-probe: %s failed with status %d\n", name, status);
		exit(1);
	}
}

#define CALL(name, parameters, ...) check(#name, ((int(*) parameters)function(#name))(__VA_ARGS__))

static void use_memory(int device) {
	void *context;
	unsigned long long memory;
	unsigned word = 0;
	CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
	CALL(cuCtxSetCurrent, (void *), context);
	CALL(cuMemAlloc_v2, (unsigned long long *, size_t), &memory, sizeof word);
	CALL(cuMemsetD32_v2, (unsigned long long, unsigned, size_t), memory, PATTERN, 1);
	CALL(cuMemcpyDtoH_v2, (void *, unsigned long long, size_t), &word, memory, sizeof word);
	check("reading the GPU's memory back", word != PATTERN);
}

static void print_uuid(int device) {
	unsigned char uuid[16];
	CALL(cuDeviceGetUuid, (unsigned char *, int), uuid, device);
	printf("GPU");
	for (int i = 0; i < 16; i++)
		printf(i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", uuid[i]);
	printf("\n");
}

int main(void) {
	int count, device;
	if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) {
		fprintf(stderr, "cuda-probe: %s\n", dlerror());
		return 1;
	}
	int status = ((int (*)(unsigned))function("cuInit"))(0);
	if (status == NO_DEVICE)
		return puts("none") < 0;
	check("cuInit", status);
	CALL(cuDeviceGetCount, (int *), &count);
	for (int ordinal = 0; ordinal < count; ordinal++) {
		CALL(cuDeviceGet, (int *, int), &device, ordinal);
		use_memory(device);
		print_uuid(device);
	}
	return 0;
}
