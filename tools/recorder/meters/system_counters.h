/* By how much the kernel's own counters rise during a run: vmstat, schedstat and pressure. */
#ifndef KERNTAX_SYSTEM_COUNTERS_H
#define KERNTAX_SYSTEM_COUNTERS_H

#include <sched.h>

#include "store/run_line.h"

/* Those that the kernel keeps for each CPU are summed over `cpus`. */
void system_counters_start(const cpu_set_t *cpus);
/* Give the line those that rose, and the CPUs' frequency. The manifest lists all that were read. */
void system_counters_stop(struct run_line *line);

#endif
