/*
 * Null syscalls with GAP loads between them. Each load is from the next page of a working set, so
 * the gap sets the syscall rate and the working set decides what a flushed TLB costs.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define USAGE "GAP WORKING_SET_KIB WORK"

/* WORK counts loads, and a syscall as this many, which keeps a sweep's runs of like length. */
#define LOADS_PER_SYSCALL 100

/* Another cache line in each page, or they would all compete for one set of the cache. */
static long place_in(long page)
{
	return page * PAGE + (page * 64 & (PAGE - 1));
}

int main(int argc, char **argv)
{
	long gap = number_argument(argc, argv, 1, USAGE);
	long pages = (positive_argument(argc, argv, 2, USAGE) * 1024 + PAGE - 1) / PAGE;
	long calls = positive_argument(argc, argv, 3, USAGE) / (gap + LOADS_PER_SYSCALL);
	volatile char *working_set = fresh_pages(pages);
	long page, sum = 0;

	if (!calls)
		errx(2, "the work of %s loads is less than one gap", argv[3]);
	for (page = 0; page < pages; page++)
		working_set[place_in(page)] = 1;
	page = 0;
	for (long call = 0; call < calls; call++) {
		for (long load = 0; load < gap; load++) {
			sum += working_set[place_in(page)];
			if (++page == pages)
				page = 0;
		}
		must(syscall(SYS_getppid));
	}
	if (sum != calls * gap)
		errx(1, "made %ld loads of %ld", sum, calls * gap);
	return printf("%ld syscalls\n", calls) < 0;
}
