#include "meters/process_times.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/messages.h"

static int by_pid(const void *a, const void *b)
{
	return ((const struct cpu_time *)a)->pid - ((const struct cpu_time *)b)->pid;
}

void cpu_times_take(struct cpu_times *times)
{
	DIR *processes = opendir("/proc");

	check(processes ? 0 : -1, "list the processes in /proc");
	times->count = 0;
	times->taken_ns = now_ns();
	for (struct dirent *entry; (entry = readdir(processes));) {
		struct cpu_time one = { .pid = atoi(entry->d_name) };
		clockid_t clock;

		if (one.pid <= 0 || clock_getcpuclockid(one.pid, &clock) ||
		    !(one.used_ns = clock_ns(clock)))
			continue;
		if (times->count == times->room) {
			times->room = 2 * times->room + 256;
			times->of = allocated(reallocarray(times->of, times->room, sizeof(one)));
		}
		times->of[times->count++] = one;
	}
	check(closedir(processes), "list the processes in /proc");
	if (times->count)
		qsort(times->of, times->count, sizeof(*times->of), by_pid);
}

/* Negative if the process was not there at both moments. */
static int64_t used_between(const struct cpu_times *from, const struct cpu_times *to, int32_t pid)
{
	const struct cpu_time key = { .pid = pid }, *before, *after;

	if (!from->count || !to->count)
		return -1;
	before = bsearch(&key, from->of, from->count, sizeof(key), by_pid);
	after = bsearch(&key, to->of, to->count, sizeof(key), by_pid);
	return before && after ? after->used_ns - before->used_ns : -1;
}

void cpu_times_describe(const struct interval_times *times, json_t *row)
{
	int32_t pid = json_integer_value(json_object_get(row, "pid"));
	int64_t inside_ns = used_between(&times->opened, &times->closed, pid);
	int64_t whole_ns = used_between(&times->start, &times->end, pid);
	double window_ns = times->closed.taken_ns - times->opened.taken_ns;
	double rest_ns = times->end.taken_ns - times->start.taken_ns - window_ns;

	if (inside_ns < 0)
		return;
	check(json_object_set_new(row, "inside", json_real(inside_ns / window_ns)),
	      "print the counts");
	if (whole_ns >= inside_ns)
		check(json_object_set_new(row, "outside",
					  json_real((whole_ns - inside_ns) / rest_ns)),
		      "print the counts");
}
