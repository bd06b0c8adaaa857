// usage: spawn [universe] [[KEY=VALUE]... RANKS]...   with at most two counts of ranks
// Spawns copies of itself, and prints what each says of itself. Besides MPI's keys there are program, and do:
// what the last child does (abort, die, fail-late, nest, hang), or the parent (parent-dies, again).
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 16, LINE = 256 };

static int attribute(int key) {
	int *value, found;
	MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
	return found ? *value : -1;
}

static int spawn(int count, char **programs, int *ranks, MPI_Info *infos, char *action, MPI_Comm parents) {
	char *arguments[] = {"two words", action, NULL}, **lists[] = {arguments, arguments}, lines[MOST][LINE];
	int rank, children, failed;
	MPI_Comm other;
	MPI_Comm_rank(parents, &rank);
	MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN);
	if (count == 1)
		failed = MPI_Comm_spawn(programs[0], arguments, ranks[0], infos[0], 0, parents, &other, MPI_ERRCODES_IGNORE);
	else
		failed = MPI_Comm_spawn_multiple(count, programs, lists, ranks, infos, 0, parents, &other, MPI_ERRCODES_IGNORE);
	if (failed)
		return puts("refused");
	if (!strcmp(action, "parent-dies"))
		raise(SIGKILL);
	MPI_Comm_remote_size(other, &children);
	MPI_Gather(NULL, 0, MPI_CHAR, lines, LINE, MPI_CHAR, rank ? MPI_PROC_NULL : MPI_ROOT, other);
	for (int i = 0; i < children && !rank; i++)
		puts(lines[i]);
	fflush(stdout);
	MPI_Barrier(other);
	return MPI_Comm_disconnect(&other);
}

static void be_parent(int argc, char **argv) {
	char *self = realpath(argv[0], NULL), *programs[] = {self, self}, *action = "nothing";
	int count = 0, ranks[2];
	MPI_Info infos[2];
	MPI_Info_create(&infos[0]), MPI_Info_create(&infos[1]);
	for (int i = 1; i < argc; i++) {
		char *key = strtok(argv[i], "="), *value = strtok(NULL, "");
		if (!strcmp(key, "universe"))
			printf("universe %d\n", attribute(MPI_UNIVERSE_SIZE));
		else if (!value)
			ranks[count++] = atoi(key);
		else if (!strcmp(key, "program"))
			programs[count] = value;
		else if (!strcmp(key, "do"))
			action = value;
		else
			MPI_Info_set(infos[count], key, value);
	}
	for (int turns = strcmp(action, "again") ? 1 : 3; turns > 0 && count > 0; turns--)
		spawn(count, programs, ranks, infos, action, MPI_COMM_WORLD);
}

static int be_child(MPI_Comm parent, char **argv) {
	char line[LINE];
	int rank, size;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	char *action = rank == size - 1 && !strcmp(argv[1], "two words") ? argv[2] : "nothing";
	if (!strcmp(action, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 42);
	if (!strcmp(action, "die"))
		raise(SIGKILL);
	if (!strcmp(action, "nest"))
		spawn(1, argv, (int[]){1}, (MPI_Info[]){MPI_INFO_NULL}, "nothing", MPI_COMM_SELF);
	if (!strcmp(action, "hang"))
		puts("hanging"), fflush(stdout), pause();
	snprintf(line, LINE, "%d/%d app=%d %s/%s%s", rank, size, attribute(MPI_APPNUM), getenv("SLURMD_NODENAME"), getenv("GLAUNCH_CPUS"),
		 strcmp(getcwd(NULL, 0), "/usr") ? "" : " in /usr");
	MPI_Gather(line, LINE, MPI_CHAR, NULL, 0, MPI_CHAR, 0, parent);
	MPI_Barrier(parent);
	MPI_Comm_disconnect(&parent);
	MPI_Finalize();
	if (!strcmp(action, "fail-late"))
		return usleep(300000), puts("late"), 5;
	return 0;
}

int main(int argc, char **argv) {
	MPI_Comm parent;
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL)
		return be_child(parent, argv);
	be_parent(argc, argv);
	return MPI_Finalize();
}
