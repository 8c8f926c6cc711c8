/*
 * 100 equal ticks, with trouble planted in some: planted_ticks [WHAT=TICK]...
 *
 * WHAT is faults, sleep, preempt, syscalls, worker or compute. WHAT=TICK@FILE plants it only in the
 * run that finds FILE and can remove it.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "kerntax.h"
#include "workload.h"

#define TICKS 100
#define FAULTS 40009
#define SYSCALLS 200003
#define PAUSE_NS 80000000L

static sem_t hog_wanted, worker_wanted, worker_done;
static int hog_done;

static void compute(long steps)
{
	for (volatile long step = 0; step < steps; step++)
		;
}

static void fault(void)
{
	volatile char *pages = fresh_pages(FAULTS);

	for (long page = 0; page < FAULTS; page++)
		pages[page * PAGE] = 1;
}

static long own_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *hog(void *unused)
{
	prctl(PR_SET_NAME, "hog");
	while (!sem_wait(&hog_wanted)) {
		for (long end_ns = own_cpu_ns() + PAUSE_NS; own_cpu_ns() < end_ns;)
			compute(100000);
		__atomic_store_n(&hog_done, 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

static void *worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	while (!sem_wait(&worker_wanted)) {
		fault();
		sem_post(&worker_done);
	}
	return NULL;
}

static void plant(const char *what)
{
	if (!strcmp(what, "faults")) {
		fault();
	} else if (!strcmp(what, "sleep")) {
		nanosleep(&(struct timespec){ 0, PAUSE_NS }, NULL);
	} else if (!strcmp(what, "preempt")) {
		/* On one CPU, this thread stays runnable while the hog has it. */
		sem_post(&hog_wanted);
		while (!__atomic_exchange_n(&hog_done, 0, __ATOMIC_ACQUIRE))
			sched_yield();
	} else if (!strcmp(what, "syscalls")) {
		for (int i = 0; i < SYSCALLS; i++)
			syscall(SYS_getppid);
	} else if (!strcmp(what, "worker")) {
		sem_post(&worker_wanted);
		sem_wait(&worker_done);
	} else if (!strcmp(what, "compute")) {
		compute(100000000);
	} else {
		errx(2, "cannot plant %s", what);
	}
}

int main(int argc, char **argv)
{
	const char *planted[TICKS] = {};
	pthread_t thread;

	for (int i = 1; i < argc; i++) {
		char *what = strsep(&argv[i], "=");
		long tick = argv[i] ? atol(strsep(&argv[i], "@")) : -1;

		if (tick < 0 || tick >= TICKS)
			errx(2, "usage: %s [WHAT=TICK[@FILE]]...", argv[0]);
		if (!argv[i] || !unlink(argv[i]))
			planted[tick] = what;
	}
	if (sem_init(&hog_wanted, 0, 0) || sem_init(&worker_wanted, 0, 0) ||
	    sem_init(&worker_done, 0, 0) || pthread_create(&thread, NULL, hog, NULL) ||
	    pthread_create(&thread, NULL, worker, NULL))
		errx(1, "cannot start the threads");
	for (int tick = 0; tick < TICKS; tick++) {
		kerntax_tick_begin();
		compute(100000);
		if (planted[tick])
			plant(planted[tick]);
		kerntax_tick_end();
	}
	return 0;
}
