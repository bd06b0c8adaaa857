//go:build cgo

// Loads libpmix at run time, and passes its calls on to Go.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "_cgo_export.h"

_Static_assert(sizeof(proc_t) == 260 && sizeof(info_t) == 552 && sizeof(published_t) == 808, "libpmix's layout");

typedef void done_fn(int status, void *argument);
typedef void data_fn(int status, const char *data, size_t size, void *argument, void (*release)(void *), void *released);
typedef void fetched_fn(int status, char *data, size_t size, void *id);
typedef void published_fn(int status, published_t *entries, size_t count, void *argument);
typedef void spawned_fn(int status, char *name, void *argument);
typedef void infos_fn(int status, info_t *infos, size_t count, void *argument, void (*release)(void *), void *released);

typedef struct {
	char *start, *write_at, *read_at;
	size_t allocated, used;
} buffer_t;

static struct {
	const char *(*version)(void);
	int (*pack)(const proc_t *, buffer_t *, void *, int32_t, uint16_t);
	int (*unpack)(const proc_t *, buffer_t *, void *, int32_t *, uint16_t);
	void (*destruct)(value_t *);
	int (*init)(void *module, info_t *, size_t);
	int (*register_nspace)(const char *, int, info_t *, size_t, done_fn *, void *);
	int (*register_client)(const proc_t *, uid_t, gid_t, void *, done_fn *, void *);
	int (*dmodex_request)(const proc_t *, fetched_fn *, void *);
} server;

// A helper ends when its link closes. Killed along with its launcher, it could not remove its folder.
// The setting belongs to the first thread, which Go code cannot count on.
__attribute__((constructor)) static void outlive_parent(void) { prctl(PR_SET_PDEATHSIG, 0); }

static void *library;

const char *load_library(const char *path) {
	library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL); // its plugins need its symbols
	return library && (server.version = dlsym(library, "PMIx_Get_version")) ? NULL : dlerror();
}

const char *find_functions(void) {
	server.destruct = dlsym(library, "PMIx_Value_destruct"); // from 4.2 on
	int found = (server.init = dlsym(library, "PMIx_server_init")) &&
		    (server.register_nspace = dlsym(library, "PMIx_server_register_nspace")) &&
		    (server.register_client = dlsym(library, "PMIx_server_register_client")) &&
		    (server.dmodex_request = dlsym(library, "PMIx_server_dmodex_request")) &&
		    (server.pack = dlsym(library, "PMIx_Data_pack")) && (server.unpack = dlsym(library, "PMIx_Data_unpack"));
	return found ? NULL : dlerror();
}

const char *library_version(void) { return server.version(); }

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

static int publish(proc_t *proc, info_t *infos, size_t count, done_fn *done, void *argument) {
	return onPublish(proc->rank, infos, count, done, argument);
}

static int look_up(proc_t *proc, char **keys, info_t *infos, size_t count, published_fn *done, void *argument) {
	return onLookup(keys, infos, count, done, argument);
}

static int unpublish(proc_t *proc, char **keys, info_t *infos, size_t count, done_fn *done, void *argument) {
	return onUnpublish(proc->rank, keys, done, argument);
}

static int spawn(proc_t *proc, info_t *infos, size_t count, app_t *apps, size_t napps, spawned_fn *done, void *argument) {
	return onSpawn(proc->rank, infos, count, apps, napps, done, argument);
}

static int meet(proc_t *procs, size_t count, info_t *infos, size_t ninfos, done_fn *done, void *argument) {
	return onMeet(procs, count, done, argument);
}

static int group(int operation, char *name, proc_t *procs, size_t count, info_t *infos, size_t ninfos, infos_fn *done, void *argument) {
	return onGroup(operation, name, procs, count, infos, ninfos, done, argument);
}

// Without this slot libpmix refuses to note the files that Open MPI wants removed after it.
static int job_control(void) { return NOT_SUPPORTED; }

int server_init(info_t *infos, size_t count) {
	// The table grows with each version; empty slots are refused by libpmix.
	static void *module[64] = {
		connected, finalized, aborted, fence, fetch, publish, look_up, unpublish, spawn,
		meet, meet, // connect and disconnect
		[19] = job_control, [25] = group,
	};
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

void deliver_status(void *callback, void *argument, int status) { ((done_fn *)callback)(status, argument); }

void deliver_spawned(void *callback, void *argument, int status, const char *name) {
	((spawned_fn *)callback)(status, proc_of(name, 0).nspace, argument);
}

void deliver_published(void *callback, void *argument, int status, published_t *entries, size_t count) {
	((published_fn *)callback)(status, entries, count, argument);
}

static void released(void *handle) { onReleased((uintptr_t)handle); }

void deliver_infos(void *callback, void *argument, int status, info_t *infos, size_t count, uintptr_t handle) {
	((infos_fn *)callback)(status, infos, count, argument, released, (void *)handle);
}

bytes_t pack_info(info_t *info) {
	buffer_t buffer = {0};
	int status = server.pack(NULL, &buffer, info, 1, TYPE_INFO);
	return (bytes_t){buffer.start, status == SUCCESS ? buffer.used : 0};
}

int unpack_info(bytes_t *series, info_t *info) {
	char *start = series->start, *end = start + series->size;
	buffer_t buffer = {start, end, start, series->size, series->size};
	int status = server.unpack(NULL, &buffer, info, &(int32_t){1}, TYPE_INFO);
	*series = (bytes_t){buffer.read_at, end - buffer.read_at};
	return status;
}

void release_value(value_t *value) {
	if (server.destruct)
		server.destruct(value);
}
