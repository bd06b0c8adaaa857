// The part of libpmix's binary interface that a server needs. It is the same from
// PMIx 3.1 to 7.0 on 64-bit Linux, so no PMIx headers are needed to build.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { SUCCESS = 0, TIMED_OUT = -24, OUT_OF_RESOURCE = -29, NOT_FOUND = -46, NOT_SUPPORTED = -47, DUPLICATE_KEY = -53, DONE_AT_ONCE = -157 };
enum {
	TYPE_BOOL = 1, TYPE_STRING = 3, TYPE_SIZE = 4, TYPE_UINT16 = 13, TYPE_UINT32 = 14,
	TYPE_PROC = 22, TYPE_INFO = 24, TYPE_BYTES = 27, TYPE_ARRAY = 39, TYPE_RANK = 40, TYPE_VARIABLE = 46
};
enum { GROUP_CONSTRUCT, GROUP_DESTRUCT };
enum { PERSIST_FIRST_READ = 1 };

typedef struct {
	char nspace[256];
	uint32_t rank;
} proc_t;

typedef struct {
	uint16_t kind;
	uint64_t data[3]; // a union of all kinds
} value_t;

typedef struct {
	char key[512];
	uint32_t flags;
	value_t value;
} info_t;

typedef struct {
	char *command, **arguments, **env, *dir;
	int ranks;
	info_t *infos;
	size_t count;
} app_t;

typedef struct {
	proc_t publisher;
	char key[512];
	value_t value;
} published_t;

typedef struct {
	uint16_t kind;
	size_t count;
	void *members;
} array_t;

typedef struct {
	void *start;
	size_t size;
} bytes_t;

// These two return NULL, or why they failed.
const char *load_library(const char *path);
const char *find_functions(void);

const char *library_version(void);
int server_init(info_t *infos, size_t count);
int register_namespace(const char *name, int local_ranks, info_t *infos, size_t count);
int register_client(const char *name, uint32_t rank);
int request_data(const char *name, uint32_t rank, uintptr_t id);

// deliver_data completes a fence or a fetch, and frees data when libpmix is done with it.
void deliver_data(void *callback, void *argument, int status, void *data, size_t size);
void deliver_status(void *callback, void *argument, int status);
void deliver_spawned(void *callback, void *argument, int status, const char *name);
void deliver_published(void *callback, void *argument, int status, published_t *entries, size_t count);
// deliver_infos has onReleased called with the handle when libpmix is done with them.
void deliver_infos(void *callback, void *argument, int status, info_t *infos, size_t count, uintptr_t handle);

// pack_info returns libpmix's own encoding, to be freed. It is empty if there is none.
bytes_t pack_info(info_t *info);
// unpack_info takes the first off a series of such encodings. release_value frees what it made.
int unpack_info(bytes_t *series, info_t *info);
void release_value(value_t *value);

// take_connections_from gives libpmix a socket that passes descriptors, in place of its listener.
void take_connections_from(int passing);
int listener_is_replaced(void);
