/* The CPU time of every process at one moment. Reading it needs no probe, and slows nobody. */
#ifndef KERNTAX_PROCESS_TIMES_H
#define KERNTAX_PROCESS_TIMES_H

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

struct cpu_time {
	int32_t pid;
	int64_t used_ns;
};

struct cpu_times {
	struct cpu_time *of; /* in order of pid */
	size_t count, room;
	int64_t taken_ns;
};

/* An interval's start and end, and those of the window in it. */
struct interval_times {
	struct cpu_times start, opened, closed, end;
};

void cpu_times_take(struct cpu_times *times);
/* Give a row the CPUs that its process kept busy, `inside` the window and `outside`, if known. */
void cpu_times_describe(const struct interval_times *times, json_t *row);

#endif
