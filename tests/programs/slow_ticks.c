/*
 * slow_ticks TICKS [NAME]: marked ticks with known call stacks, in a process called NAME.
 *
 * Every tick computes without frame pointers and makes syscalls, three from many_calls() for each
 * one from few_calls(). One tick in twenty also computes in spike() and sleeps in nap().
 */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "kerntax.h"

#define OWN_FRAME __attribute__((noinline, noclone, optimize("no-optimize-sibling-calls")))
#define NO_FRAME_POINTER __attribute__((noinline, noclone, optimize("omit-frame-pointer")))

static volatile unsigned long sink;

/* The instruction itself, so that the caller is the innermost frame. */
static inline __attribute__((always_inline)) void call(long number, const void *argument)
{
	__asm__ volatile("syscall" : "+a"(number) : "D"(argument), "S"(0) : "rcx", "r11", "memory");
}

static inline __attribute__((always_inline)) void spin(int steps)
{
	while (steps--)
		sink = sink * 31 + 7;
}

NO_FRAME_POINTER static void inner(void)
{
	spin(60000);
}

NO_FRAME_POINTER static void outer(void)
{
	inner();
	sink++;
}

OWN_FRAME static void many_calls(void)
{
	for (int i = 0; i < 300; i++)
		call(SYS_getppid, NULL);
}

OWN_FRAME static void few_calls(void)
{
	for (int i = 0; i < 100; i++)
		call(SYS_getuid, NULL);
}

OWN_FRAME static void spike(void)
{
	spin(4000000);
}

OWN_FRAME static void nap(void)
{
	call(SYS_nanosleep, &(struct timespec){ .tv_nsec = 10000000 });
}

int main(int argc, char **argv)
{
	if (argc < 2 || (argc > 2 && prctl(PR_SET_NAME, argv[2])))
		return 2;
	for (int tick = 0; tick < atoi(argv[1]); tick++) {
		kerntax_tick_begin();
		outer();
		many_calls();
		few_calls();
		if (tick % 20 == 10) {
			spike();
			nap();
		}
		kerntax_tick_end();
	}
	return 0;
}
