/*
 * Ticks that every source can see: counted_ticks TICKS THREADS PROCESSES
 *
 * Each thread's tick N makes N % 7 getppid calls and N % 5 faults. Its start is a marker, a call
 * of begin_tick(), the USDT probe counted:tick and the syscall getpgid.
 */
#include <pthread.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "actions.h"
#include "kerntax.h"

#define USAGE "TICKS THREADS PROCESSES"
#define MAX_THREADS 64

static long ticks;

__attribute__((noinline)) void begin_tick(void)
{
	kerntax_tick();
	DTRACE_PROBE(counted, tick);
	syscall(SYS_getpgid, 0);
}

static void *run(void *unused)
{
	volatile char *page = fresh_pages(4 * ticks);

	for (long tick = 0; tick < ticks; tick++) {
		begin_tick();
		if (tick == ticks / 2 || tick == ticks - 1)
			pause_recorder(tick < ticks - 1);
		for (long i = 0; i < tick % 7; i++)
			syscall(SYS_getppid);
		for (long i = 0; i < tick % 5; i++, page += PAGE)
			*page = 1;
	}
	begin_tick();
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = number_argument(argc, argv, 2, USAGE);
	long processes = number_argument(argc, argv, 3, USAGE);
	pthread_t others[MAX_THREADS];

	ticks = number_argument(argc, argv, 1, USAGE);
	if (threads > MAX_THREADS)
		errx(2, "at most %d threads", MAX_THREADS);
	/* Connect now, so that the children inherit a log that is not theirs. */
	kerntax_tick_end();
	while (--processes > 0 && must(fork()))
		;
	for (long i = 1; i < threads; i++) {
		if (pthread_create(&others[i], NULL, run, NULL))
			errx(1, "cannot start a thread");
	}
	run(NULL);
	for (long i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
	while (wait(NULL) > 0)
		;
	return 0;
}
