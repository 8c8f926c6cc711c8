#include "base/perf_events.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"

int open_perf_event(struct perf_event_attr *event, int pid, int cpu)
{
	event->size = sizeof(*event);
	return syscall(SYS_perf_event_open, event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr software_event(uint64_t config, uint64_t period)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = period, .disabled = 1
	};
}

static struct perf_event_attr cycles_event(int frequency)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
					 .config = PERF_COUNT_HW_CPU_CYCLES,
					 .freq = 1,
					 .sample_freq = frequency,
					 .disabled = 1 };
}

bool perf_event_opens(struct perf_event_attr event)
{
	auto_close int fd = open_perf_event(&event, 0, -1);

	return fd >= 0;
}

/*
 * The kernel refuses a counter's frequency above its limit, and throttles any event that reaches
 * it within one tick. It also lowers the limit by itself, so this is read for every run.
 */
int allowed_frequency(int wanted)
{
	auto_free char *limit = read_text("/proc/sys/kernel/perf_event_max_sample_rate");

	return limit ? MIN(wanted, MAX(atoi(limit) / 2, 1)) : wanted;
}

/* On a hybrid CPU, an event for one CPU goes to the PMU of that kind of core: perf_init_event(). */
bool has_cycle_counter(void)
{
	return perf_event_opens(cycles_event(1));
}

struct perf_event_attr sampling_event(int frequency)
{
	frequency = allowed_frequency(frequency);
	if (has_cycle_counter())
		return cycles_event(frequency);
	return software_event(PERF_COUNT_SW_CPU_CLOCK, SECOND / frequency);
}
