/*
 * Null syscalls and faults on the zero page, timed by the program itself. It prints the
 * nanoseconds of one of each: the median of many short batches, which preemption does not move.
 */
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "workload.h"

#define USAGE "SYSCALLS FAULTS"
#define BATCHES 100

static int64_t now_ns(void)
{
	struct timespec now;

	must(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	return (*(int64_t *)a > *(int64_t *)b) - (*(int64_t *)a < *(int64_t *)b);
}

static double median(int64_t *values)
{
	qsort(values, BATCHES, sizeof(*values), by_value);
	return values[BATCHES / 2];
}

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 1, USAGE) / BATCHES;
	long faults = number_argument(argc, argv, 2, USAGE) / BATCHES;
	volatile char *pages = fresh_pages(faults * BATCHES);
	/* In cycles, because without a vDSO each reading of the clock would be one more syscall. */
	int64_t calling[BATCHES], faulting[BATCHES], start_ns = now_ns(), start = __rdtsc();
	double ns_per_cycle;

	for (int batch = 0; batch < BATCHES; batch++) {
		calling[batch] = -__rdtsc();
		for (long i = 0; i < calls; i++)
			syscall(SYS_getuid);
		calling[batch] += __rdtsc();
		faulting[batch] = -__rdtsc();
		for (long i = 0; i < faults; i++)
			pages[(batch * faults + i) * PAGE];
		faulting[batch] += __rdtsc();
	}
	ns_per_cycle = (double)(now_ns() - start_ns) / (__rdtsc() - start);
	printf("%.0f %.0f\n", median(calling) * ns_per_cycle / calls,
	       median(faulting) * ns_per_cycle / faults);
	return 0;
}
