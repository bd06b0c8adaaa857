// A plugin that is always on, and gives each step variables of its node's, as a network's or a scratch disk's does.
#include <slurm/spank.h>
#include <stdint.h>
#include <unistd.h>

SPANK_PLUGIN(tailored, 1)

int slurm_spank_user_init(spank_t step, int argc, char **argv) {
	char host[256] = "";
	gethostname(host, sizeof host - 1);
	spank_setenv(step, "PLUGIN_SCRATCH", host, 1);
	char path[4096] = "/plugin:";
	spank_getenv(step, "PLUGIN_PATH", path + 8, sizeof path - 8);
	spank_setenv(step, "PLUGIN_PATH", path, 1);
	uint32_t id = 0;
	spank_get_item(step, S_JOB_STEPID, &id);
	if (id > INT32_MAX) // the batch script's
		return 0;
	spank_setenv(step, "PLUGIN_NODE", host, 1);
	spank_setenv(step, "PLUGIN_DEFAULT", "site", 0);
	return 0;
}
