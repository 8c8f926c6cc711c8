/*
 * Prints its pid, and then answers each line on standard input ("syscall", "switch" or "fault")
 * with the nanoseconds of one such event: the median of short batches, which preemption does not
 * move.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "actions.h"

#define BATCHES 31
#define EVENTS 256

static int there[2], back[2];
static volatile char *pages;

static double now_ns(void)
{
	struct timespec now;

	must(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median_ns(void (*batch)(void))
{
	double times_ns[BATCHES];

	for (int i = 0; i < BATCHES; i++) {
		must(madvise((char *)pages, EVENTS * PAGE, MADV_DONTNEED));
		times_ns[i] = -now_ns();
		batch();
		times_ns[i] += now_ns();
	}
	qsort(times_ns, BATCHES, sizeof(*times_ns), by_value);
	return times_ns[BATCHES / 2] / EVENTS;
}

static void call(void)
{
	null_syscalls(EVENTS);
}

static void fault(void)
{
	for (int page = 0; page < EVENTS; page++)
		pages[page * PAGE] = 1;
}

/* Each switch comes with a write, a wakeup and a read. */
static void play(void)
{
	char token = 0;

	for (int i = 0; i < EVENTS / 2; i++) {
		must(write(there[1], &token, 1));
		must(read(back[0], &token, 1));
	}
}

static double switch_ns(void)
{
	pid_t partner = must(fork());
	double each_ns;
	char token;

	while (!partner) {
		must(read(there[0], &token, 1));
		must(write(back[1], &token, 1));
	}
	each_ns = median_ns(play);
	must(kill(partner, SIGKILL));
	must(waitpid(partner, NULL, 0));
	return each_ns;
}

int main(void)
{
	char line[16];

	must(pipe(there));
	must(pipe(back));
	pages = fresh_pages(EVENTS);
	setlinebuf(stdout);
	printf("%d\n", getpid());
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "switch\n"))
			printf("%f\n", switch_ns());
		else
			printf("%f\n", median_ns(strcmp(line, "fault\n") ? call : fault));
	}
	return 0;
}
