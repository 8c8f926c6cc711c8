/*
 * For LD_PRELOAD: perf's hardware events count page faults, and its cache events do not exist.
 * With PMU_CPU, they count only on that CPU, so that the kernel reports them as multiplexed.
 * An event that names a hybrid CPU's PMU counts only on the CPU whose number is that type less 100.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, long first, long second, long cpu, long fourth, long fifth, long sixth)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr event;

	if (number != SYS_perf_event_open)
		return real(number, first, second, cpu, fourth, fifth, sixth);
	event = *(struct perf_event_attr *)first;
	if (event.type == PERF_TYPE_HW_CACHE) {
		errno = ENOENT;
		return -1;
	}
	if (event.type == PERF_TYPE_HARDWARE && !event.freq) {
		if (event.config >> PERF_PMU_TYPE_SHIFT)
			cpu = (event.config >> PERF_PMU_TYPE_SHIFT) - 100;
		event.type = PERF_TYPE_SOFTWARE;
		event.config = PERF_COUNT_SW_PAGE_FAULTS;
		cpu = getenv("PMU_CPU") ? atoi(getenv("PMU_CPU")) : cpu;
	}
	return real(number, &event, second, cpu, fourth, fifth);
}
