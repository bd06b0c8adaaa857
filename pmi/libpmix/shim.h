// The part of libpmix's binary interface that a server needs. It is the same from
// PMIx 3.1 to 6.1 on 64-bit Linux, so no PMIx headers are needed to build.
#include <stddef.h>
#include <stdint.h>

enum { SUCCESS = 0, NOT_FOUND = -46, NOT_SUPPORTED = -47, DONE_AT_ONCE = -157 };
enum { TYPE_BOOL = 1, TYPE_STRING = 3, TYPE_UINT16 = 13, TYPE_UINT32 = 14, TYPE_INFO = 24, TYPE_ARRAY = 39, TYPE_RANK = 40 };

typedef struct {
	char nspace[256];
	uint32_t rank;
} proc_t;

typedef struct {
	char key[512];
	uint32_t flags;
	struct {
		uint16_t type;
		union {
			uint8_t flag;
			uint16_t u16;
			uint32_t u32;
			void *pointer;
			char largest[24];
		} data;
	} value;
} info_t;

// Attributes are built once and live as long as the process.
info_t *new_infos(size_t count);
void set_number(info_t *info, const char *key, uint16_t type, uint32_t number);
void set_string(info_t *info, const char *key, char *text);
void set_array(info_t *info, const char *key, info_t *members, size_t count);

// load_library returns NULL, or why it failed.
const char *load_library(const char *path);
int server_init(info_t *infos, size_t count);
int register_namespace(const char *name, int local_ranks, info_t *infos, size_t count);
int register_client(const char *name, uint32_t rank);
int request_data(const char *name, uint32_t rank, uintptr_t id);

// deliver_data completes a fence or a fetch, and frees data when libpmix is done with it.
void deliver_data(void *callback, void *argument, int status, void *data, size_t size);

// use_door makes libpmix take its connections from a socket that passes descriptors.
void use_door(int door);
int door_is_in_use(void);
