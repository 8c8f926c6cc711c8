/* Things that the test programs do to the kernel, and the choice between them by name. */
#ifndef KERNTAX_ACTIONS_H
#define KERNTAX_ACTIONS_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define MILLISECOND 1000000L

struct action {
	const char *name;
	void (*run)(long amount);
};

/* `actions` ends with an empty one. */
static inline const struct action *chosen(const struct action *actions, int argc, char **argv)
{
	for (; argc > 1 && actions->name; actions++)
		if (!strcmp(actions->name, argv[1]))
			return actions;
	errx(2, "no such action");
}

static inline long clock_ns(clockid_t clock)
{
	struct timespec now;

	must(clock_gettime(clock, &now));
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static inline void sleep_ms(long milliseconds)
{
	must(usleep(milliseconds * 1000));
}

/* Stop or continue the recorder, if the test has named it, so that its buffers overflow. */
static inline void pause_recorder(int paused)
{
	const char *pid = getenv("RECORDER_PID");

	if (!pid)
		return;
	must(kill(atoi(pid), paused ? SIGSTOP : SIGCONT));
	sleep_ms(200);
}

static inline void compute(long iterations)
{
	for (volatile long i = 0; i < iterations; i++)
		;
}

static inline void null_syscalls(long count)
{
	while (count--)
		syscall(SYS_getppid);
}

static inline void touch_fresh_pages(long count)
{
	volatile char *pages = fresh_pages(count + 1);

	while (count--)
		pages[count * PAGE] = 1;
}

static inline pthread_t start_thread(void *(*routine)(void *), long argument)
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, routine, (void *)argument));
	return thread;
}

static inline void join(pthread_t thread)
{
	must(-pthread_join(thread, NULL));
}

/* Move to the first, second, ... of the CPUs in `allowed`. */
static inline void move_to(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one;
	int cpu = -1;

	for (int found = 0; found <= nth && cpu < CPU_SETSIZE; found += !!CPU_ISSET(cpu, allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	must(sched_setaffinity(0, sizeof(one), &one));
}

#endif
