#include "meters/system_counters.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"
#include "meters/frequency.h"
#include "store/manifest.h"

#define LONGEST_FILE_BYTES (16 << 20)
#define FIRST_SCHEDSTAT_VERSION 15 /* the lines of the CPUs have not changed since */

struct source {
	const char *path;
	void (*parse)(const struct source *source, char *text, json_t *counters);
};

static cpu_set_t watched;

static void add(json_t *counters, const char *name, uint64_t amount)
{
	uint64_t sum = json_integer_value(json_object_get(counters, name)) + amount;

	check(json_object_set_new(counters, name, json_integer(sum)), "read the kernel's counters");
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/*
 * A gauge says how much there is now, so its rise over a run means nothing. By vmstat_text in
 * mm/vmstat.c, gauges start with nr_, but so do a few counters that the kernel only adds to.
 */
static bool is_gauge(const char *name)
{
	static const char *const counters[] = { "nr_dirtied",		"nr_written",
						"nr_throttled_written", "nr_vmscan_",
						"nr_foll_pin_",		"nr_tlb_" };

	for (size_t i = 0; i < COUNT_OF(counters); i++)
		if (starts_with(name, counters[i]))
			return false;
	return starts_with(name, "nr_") || !strcmp(name, "workingset_nodes");
}

static void parse_vmstat(const struct source *source, char *text, json_t *counters)
{
	unsigned long long value;
	char name[64];

	for (char *line; (line = strsep(&text, "\n"));)
		if (sscanf(line, "%63[a-zA-Z0-9_] %llu", name, &value) == 2 && !is_gauge(name))
			add(counters, name, value);
}

/* The kernel's names, from show_schedstat(). rq_cpu_time would only repeat the CPU time. */
static void parse_schedstat(const struct source *source, char *text, json_t *counters)
{
	static const struct {
		const char *name;
		bool needs_sysctl;
	} fields[] = {
		{ "schedstat.yld_count", true },
		{ NULL, false },
		{ "schedstat.sched_count", true },
		{ "schedstat.sched_goidle", true },
		{ "schedstat.ttwu_count", true },
		{ "schedstat.ttwu_local", true },
		{ NULL, false },
		{ "schedstat.run_delay", false },
		{ "schedstat.pcount", false },
	};
	bool all = file_contains("/proc/sys/kernel/sched_schedstats", "1");
	int version, length;
	unsigned int cpu;

	if (sscanf(text, "version %d", &version) != 1 || version < FIRST_SCHEDSTAT_VERSION)
		return;
	for (char *line; (line = strsep(&text, "\n"));) {
		unsigned long long value;

		if (sscanf(line, "cpu%u%n", &cpu, &length) != 1 || !CPU_ISSET(cpu, &watched))
			continue;
		for (size_t i = 0;
		     i < COUNT_OF(fields) && sscanf(line += length, "%llu%n", &value, &length) == 1;
		     i++)
			if (fields[i].name && (all || !fields[i].needs_sysctl))
				add(counters, fields[i].name, value);
	}
}

static void parse_pressure(const struct source *source, char *text, json_t *counters)
{
	unsigned long long total_us;
	char kind[5];

	for (char *line; (line = strsep(&text, "\n"));) {
		auto_free char *name = NULL;

		if (sscanf(line, "%4[a-z] %*s %*s %*s total=%llu", kind, &total_us) != 2)
			continue;
		name = text_of("pressure.%s.%s", strrchr(source->path, '/') + 1, kind);
		add(counters, name, total_us * MICROSECOND);
	}
}

static const struct source sources[] = {
	{ "/proc/vmstat", parse_vmstat },	  { "/proc/schedstat", parse_schedstat },
	{ "/proc/pressure/cpu", parse_pressure }, { "/proc/pressure/memory", parse_pressure },
	{ "/proc/pressure/io", parse_pressure },  { "/proc/pressure/irq", parse_pressure },
};

/* Parsing waits until after the run, so that the counters see little of us. */
static char *texts_before[COUNT_OF(sources)];

/* NULL where the kernel lacks the file, or was booted with psi=0. */
static void read_all(char **texts)
{
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		auto_close int fd = open(sources[i].path, O_RDONLY | O_CLOEXEC);

		texts[i] = fd < 0 ? NULL : read_rest(fd, LONGEST_FILE_BYTES, NULL);
	}
}

static json_t *parse_and_free(char **texts)
{
	json_t *counters = allocated(json_object());

	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		if (texts[i])
			sources[i].parse(&sources[i], texts[i], counters);
		free(texts[i]);
		texts[i] = NULL;
	}
	return counters;
}

void system_counters_start(const cpu_set_t *cpus)
{
	watched = *cpus;
	frequency_start(cpus);
	read_all(texts_before);
}

static void list_once(json_t *counters)
{
	static bool listed;
	const char *name;
	json_t *names, *value;

	if (listed)
		return;
	listed = true;
	names = allocated(json_array());
	json_object_foreach(counters, name, value)
		check(json_array_append_new(names, json_string(name)), "list the counters");
	manifest_set_system_counters(names);
}

void system_counters_stop(struct run_line *line)
{
	json_auto_t *before = NULL, *after = NULL;
	char *texts[COUNT_OF(sources)];
	const char *name;
	json_t *value;

	read_all(texts);
	line->frequency_khz = frequency_stop_khz();
	before = parse_and_free(texts_before);
	after = parse_and_free(texts);
	list_once(after);
	line->system = allocated(json_object());
	json_object_foreach(after, name, value) {
		json_t *earlier = json_object_get(before, name);
		json_int_t rise = json_integer_value(value) - json_integer_value(earlier);

		/* Some have only 32 bits, and a CPU that goes offline takes its share with it. */
		if (!earlier || rise < 0)
			check(json_object_set_new(line->system, name, json_null()),
			      "read the kernel's counters");
		else if (rise)
			add(line->system, name, rise);
	}
}
