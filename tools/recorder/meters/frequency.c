/*
 * APERF counts the cycles of a CPU that is not idle, and MPERF that time at the rate of the TSC.
 * Together they give turbostat's Bzy_MHz. Without them, cpufreq's statistics say for how long each
 * frequency was asked for. scaling_cur_freq is of no use, because it is one moment's.
 */
#include "meters/frequency.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"

#define MSR_PMU "/sys/bus/event_source/devices/msr"
#define TIME_IN_STATE "/sys/devices/system/cpu/cpu%d/cpufreq/stats/time_in_state"

enum msr {
	APERF,
	MPERF,
	TSC,
	MSR_COUNT
};

struct reading {
	uint64_t counts[MSR_COUNT]; /* sums over the CPUs */
	uint64_t tsc_ns;
	uint64_t khz_ticks, ticks; /* from cpufreq */
};

static cpu_set_t watched;
static int (*events)[MSR_COUNT]; /* NULL unless every CPU has them all */
static int cpus_with_events;
static struct reading before;

static int open_msr(enum msr msr, int cpu)
{
	static const char *const names[] = { "aperf", "mperf", "tsc" };
	auto_free char *path = text_of(MSR_PMU "/events/%s", names[msr]);
	auto_free char *config = read_text(path), *type = read_text(MSR_PMU "/type");
	struct perf_event_attr event = { .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED };

	if (!config || !type || sscanf(config, "event=%llx", &event.config) != 1)
		return -1;
	event.type = atoi(type);
	return open_perf_event(&event, -1, cpu);
}

static void open_events(void)
{
	bool whole = true;

	events = allocated(calloc(CPU_COUNT(&watched), sizeof(*events)));
	for (int cpu = 0; cpu < CPU_SETSIZE && whole; cpu++) {
		if (!CPU_ISSET(cpu, &watched) || !cpu_is_online(cpu))
			continue;
		for (enum msr msr = 0; msr < MSR_COUNT; msr++)
			whole &= (events[cpus_with_events][msr] = open_msr(msr, cpu)) >= 0;
		cpus_with_events++;
	}
	if (whole)
		return;
	while (cpus_with_events--)
		for (enum msr msr = 0; msr < MSR_COUNT; msr++)
			close_at_exit_of_scope(&events[cpus_with_events][msr]);
	free(events);
	events = NULL;
}

static void add_events(struct reading *sums, const int *fds)
{
	for (enum msr msr = 0; msr < MSR_COUNT; msr++) {
		uint64_t values[2] = {};

		check(read(fds[msr], values, sizeof(values)), "read a CPU's frequency");
		sums->counts[msr] += values[0];
		if (msr == TSC)
			sums->tsc_ns += values[1];
	}
}

static void add_statistics(struct reading *sums, int cpu)
{
	auto_free char *path = text_of(TIME_IN_STATE, cpu);
	auto_free char *text = read_text(path);
	unsigned long long khz, ticks;
	int length;

	for (char *rest = text; rest && sscanf(rest, "%llu %llu%n", &khz, &ticks, &length) == 2;
	     rest += length) {
		sums->khz_ticks += khz * ticks;
		sums->ticks += ticks;
	}
}

static struct reading take_reading(void)
{
	struct reading sums = {};

	for (int i = 0; events && i < cpus_with_events; i++)
		add_events(&sums, events[i]);
	for (int cpu = 0; !events && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &watched))
			add_statistics(&sums, cpu);
	return sums;
}

void frequency_start(const cpu_set_t *cpus)
{
	if (!CPU_COUNT(&watched)) {
		watched = *cpus;
		open_events();
	}
	before = take_reading();
}

int64_t frequency_stop_khz(void)
{
	struct reading after = take_reading();
	double counts[MSR_COUNT], khz;

	for (enum msr msr = 0; msr < MSR_COUNT; msr++)
		counts[msr] = after.counts[msr] - before.counts[msr];
	/* Somebody may have reset the statistics. */
	if (after.ticks < before.ticks || after.khz_ticks < before.khz_ticks)
		return 0;
	if (events)
		khz = 1e6 * counts[TSC] / (after.tsc_ns - before.tsc_ns) * counts[APERF] /
		      counts[MPERF];
	else
		khz = (double)(after.khz_ticks - before.khz_ticks) / (after.ticks - before.ticks);
	return isfinite(khz) ? llround(khz) : 0;
}
