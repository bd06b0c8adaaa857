/* A SPANK plugin that does to a task what pyxis does: a user and a mount namespace, and an image as its root. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(container, 1);

enum { IMAGE, DELAY, WRITABLE, MOUNTS, WORKDIR, ENV, OPTIONS };
static char *given[OPTIONS];

static int take(int option, const char *value, int remote) {
  given[option] = strdup(value ? value : "");
  return 0;
}

struct spank_option spank_options[] = {
    {"container-image", "FOLDER", "the tasks' root", 1, IMAGE, take},
    {"container-delay", "SECONDS", "how long it takes to set up, but for task 0", 1, DELAY, take},
    {"container-writable", NULL, "an option without a value", 0, WRITABLE, take},
    {"container-mounts", "LIST", "ignored: /var is always mounted", 1, MOUNTS, take},
    {"container-workdir", "FOLDER", "ignored: tasks stay in their folder", 1, WORKDIR, take},
    {"container-env", "NAMES", "where the caller's value wins; the image sets MASTER_ADDR and FLAVOUR", 1, ENV, take},
    SPANK_OPTIONS_TABLE_END,
};

static int put(const char *path, const char *format, int id) {
  FILE *file = fopen(path, "w");
  return !file || fprintf(file, format, id) < 0 || fclose(file);
}

static void set_in_image(spank_t spank, const char *name) {
  if (!given[ENV] || !strstr(given[ENV], name)) spank_setenv(spank, name, "image", 1);
}

int slurm_spank_task_init(spank_t spank, int count, char **words) {
  const char *shared[] = {"/usr", "/proc", "/dev", "/var"};
  char here[4096];
  int user = getuid(), group = getgid();
  unsigned rank;
  if (!given[IMAGE]) return 0;
  set_in_image(spank, "MASTER_ADDR");
  set_in_image(spank, "FLAVOUR");
  spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
  if (given[DELAY] && rank > 0) sleep(atoi(given[DELAY]));
  if (prctl(PR_SET_DUMPABLE, 1) || unshare(CLONE_NEWUSER | CLONE_NEWNS) || put("/proc/self/setgroups", "deny", 0) ||
      put("/proc/self/uid_map", "0 %d 1", user) || put("/proc/self/gid_map", "0 %d 1", group))
    return -1;
  if (!getcwd(here, sizeof here) || chdir(given[IMAGE])) return -1;
  for (int i = 0; i < 4; i++)
    if (mount(shared[i], shared[i] + 1, NULL, MS_BIND | MS_REC, NULL)) return -1;
  return chroot(".") || chdir(here) ? -1 : 0;
}
