/*
 * Ticks of syscalls, of faults and of computing, in turn. Each is far shorter than a time slice,
 * so that neighbours meet the same speed even on a busy host.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "kerntax.h"
#include "workload.h"

#define ROUNDS 40
#define CALLS 40
#define FAULTS 10
#define STEPS 200000

int main(void)
{
	volatile char *pages = fresh_pages(ROUNDS * FAULTS);
	unsigned long state = 1;

	for (int round = 0; round < ROUNDS; round++) {
		kerntax_tick_begin();
		for (int i = 0; i < CALLS; i++)
			syscall(SYS_getuid);
		kerntax_tick_end();

		kerntax_tick_begin();
		for (int i = 0; i < FAULTS; i++)
			pages[(round * FAULTS + i) * PAGE] = 1;
		kerntax_tick_end();

		kerntax_tick_begin();
		for (int i = 0; i < STEPS; i++)
			state = (state ^ state >> 29) * 0x9e3779b97f4a7c15UL;
		kerntax_tick_end();
	}
	return !state;
}
