/* Says "ready", and then stays in a function: spinning, sleeping beside a second thread, counting signals, or writing. */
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

/* Writes a line for each SIGUSR1: to standard output's buffer, to a file's, or straight to the file. */
static void write_here(const char *mode) {
	FILE *file = strcmp(mode, "print") == 0 ? stdout : tmpfile();
	sigset_t wanted;
	int got;
	if (strcmp(mode, "write") == 0)
		setbuf(file, NULL);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wanted, NULL);
	ready();
	for (int line = 1; sigwait(&wanted, &got) == 0; line++)
		fprintf(file, "line %d\n", line);
}

int main(int argc, char **argv) {
	pthread_t helper;
	if (strcmp(argv[argc - 1], "spin") == 0)
		spin_here();
	if (strstr("print log write", argv[argc - 1]))
		write_here(argv[argc - 1]);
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
