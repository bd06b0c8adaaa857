/* Says "ready", and then stays in a function: spinning, sleeping beside a second thread, or counting signals. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t signals;
static pthread_barrier_t started;

static void ready(void) { write(1, "ready\n", 6); }
static void count(int number) { signals += number == SIGRTMIN; }

static void spin_here(void) {
	for (ready();;)
		;
}

static void *help_here(void *unused) {
	pthread_barrier_wait(&started);
	for (ready();;)
		pause();
	return unused;
}

static void sleep_here(void) {
	pthread_barrier_wait(&started);
	for (;;)
		sleep(100);
}

/* A parent waits for its vfork child uninterruptibly, as it would for a file system. */
static void stick_here(void) {
	if (vfork() == 0)
		for (ready();;)
			pause();
}

int main(int argc, char **argv) {
	pthread_t helper;
	if (strcmp(argv[argc - 1], "spin") == 0)
		spin_here();
	if (strcmp(argv[argc - 1], "stick") == 0)
		stick_here();
	if (strcmp(argv[argc - 1], "count") == 0) {
		signal(SIGRTMIN, count);
		for (ready(); signals < 2000;)
			;
		puts("all came");
		return 0;
	}
	pthread_barrier_init(&started, NULL, 2);
	pthread_create(&helper, NULL, help_here, NULL);
	sleep_here();
}
