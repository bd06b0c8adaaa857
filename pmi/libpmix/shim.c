//go:build cgo

// Loads libpmix at run time, and passes its calls on to Go.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "_cgo_export.h"

_Static_assert(sizeof(proc_t) == 260 && sizeof(info_t) == 552, "libpmix's layout");

typedef void done_fn(int status, void *argument);
typedef void data_fn(int status, const char *data, size_t size, void *argument, void (*release)(void *), void *released);
typedef void fetched_fn(int status, char *data, size_t size, void *id);

static struct {
	int (*init)(void *module, info_t *, size_t);
	int (*register_nspace)(const char *, int, info_t *, size_t, done_fn *, void *);
	int (*register_client)(const proc_t *, uid_t, gid_t, void *, done_fn *, void *);
	int (*dmodex_request)(const proc_t *, fetched_fn *, void *);
} server;

// A helper ends when its link closes. Killed along with its launcher, it could not remove its folder.
// The setting belongs to the first thread, which Go code cannot count on.
__attribute__((constructor)) static void outlive_parent(void) { prctl(PR_SET_PDEATHSIG, 0); }

const char *load_library(const char *path) {
	void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL); // its plugins need its symbols
	int found = library && (server.init = dlsym(library, "PMIx_server_init")) &&
		    (server.register_nspace = dlsym(library, "PMIx_server_register_nspace")) &&
		    (server.register_client = dlsym(library, "PMIx_server_register_client")) &&
		    (server.dmodex_request = dlsym(library, "PMIx_server_dmodex_request"));
	return found ? NULL : dlerror();
}

static int connected(proc_t *proc, void *object, done_fn *done, void *argument) {
	onConnected(proc->rank);
	return DONE_AT_ONCE;
}

static int finalized(proc_t *proc, void *object, done_fn *done, void *argument) {
	onFinalized(proc->rank);
	return DONE_AT_ONCE;
}

static int aborted(proc_t *proc, void *object, int code, char *text, proc_t *targets, size_t count, done_fn *done, void *argument) {
	onAborted(proc->rank, code, text);
	if (done)
		done(SUCCESS, argument);
	return SUCCESS;
}

static int fence(proc_t *procs, size_t count, info_t *infos, size_t ninfos, char *data, size_t size, data_fn *done, void *argument) {
	return onFence(procs, count, data, size, done, argument);
}

static int fetch(proc_t *proc, info_t *infos, size_t ninfos, data_fn *done, void *argument) {
	return onFetch(proc, done, argument);
}

// Without this slot libpmix refuses to note the files that Open MPI wants removed after it.
static int job_control(void) { return NOT_SUPPORTED; }

int server_init(info_t *infos, size_t count) {
	// The table grows with each version; empty slots, such as spawn, are refused by libpmix.
	static void *module[64] = {connected, finalized, aborted, fence, fetch, [19] = job_control};
	return server.init(module, infos, count);
}

static proc_t proc_of(const char *name, uint32_t rank) {
	proc_t proc = {.rank = rank};
	strncpy(proc.nspace, name, sizeof proc.nspace - 1);
	return proc;
}

int register_namespace(const char *name, int local_ranks, info_t *infos, size_t count) {
	proc_t proc = proc_of(name, 0);
	return server.register_nspace(proc.nspace, local_ranks, infos, count, NULL, NULL);
}

int register_client(const char *name, uint32_t rank) {
	proc_t proc = proc_of(name, rank);
	return server.register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL);
}

static void fetched(int status, char *data, size_t size, void *id) { onFetched((uintptr_t)id, status, data, size); }

int request_data(const char *name, uint32_t rank, uintptr_t id) {
	proc_t proc = proc_of(name, rank);
	return server.dmodex_request(&proc, fetched, (void *)id);
}

void deliver_data(void *callback, void *argument, int status, void *data, size_t size) {
	((data_fn *)callback)(status, data, size, argument, free, data);
}

info_t *new_infos(size_t count) { return calloc(count, sizeof(info_t)); }

static void set_key(info_t *info, const char *key, uint16_t type) {
	strncpy(info->key, key, sizeof info->key - 1);
	info->value.type = type;
}

void set_number(info_t *info, const char *key, uint16_t type, uint32_t number) {
	set_key(info, key, type);
	if (type == TYPE_BOOL)
		info->value.data.flag = number;
	else if (type == TYPE_UINT16)
		info->value.data.u16 = number;
	else
		info->value.data.u32 = number;
}

void set_string(info_t *info, const char *key, char *text) {
	set_key(info, key, TYPE_STRING);
	info->value.data.pointer = text;
}

void set_array(info_t *info, const char *key, info_t *members, size_t count) {
	struct array {
		uint16_t type;
		size_t count;
		void *members;
	} *array = malloc(sizeof *array);
	*array = (struct array){TYPE_INFO, count, members};
	set_key(info, key, TYPE_ARRAY);
	info->value.data.pointer = array;
}
