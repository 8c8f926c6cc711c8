/*
 * Ticks of one kind of work. Each is far shorter than a time slice, so that even on a busy host
 * some run gets through it undisturbed.
 */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kerntax.h"
#include "workload.h"

#define TICKS 40
#define CALLS 40
#define FAULTS 10
#define STEPS 200000

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	volatile char *pages = fresh_pages(TICKS * FAULTS);
	unsigned long state = 1;

	for (int tick = 0; tick < TICKS; tick++) {
		kerntax_tick_begin();
		if (!strcmp(kind, "calls"))
			for (int i = 0; i < CALLS; i++)
				syscall(SYS_getuid);
		else if (!strcmp(kind, "faults"))
			for (int i = 0; i < FAULTS; i++)
				pages[(tick * FAULTS + i) * PAGE] = 1;
		else if (!strcmp(kind, "compute"))
			for (int i = 0; i < STEPS; i++)
				state = (state ^ state >> 29) * 0x9e3779b97f4a7c15UL;
		else
			errx(2, "usage: %s calls|faults|compute", argv[0]);
		kerntax_tick_end();
	}
	return !state;
}
