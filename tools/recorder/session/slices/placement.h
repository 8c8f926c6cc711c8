/*
 * A thawed thread goes back to the CPU that it last had. Sides with one busy thread and several
 * CPUs would so keep a CPU each, and meet different noise. This hands one CPU from side to side.
 */
#ifndef KERNTAX_PLACEMENT_H
#define KERNTAX_PLACEMENT_H

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

struct placement {
	pid_t tid; /* the job's newest thread, which is taken for the busy one; or 0 */
	int cpu;
};

struct placement placement_of(pid_t keeper);
/* Have a frozen thread wake on `cpu`. If it returns true, free it straight after the thaw. */
bool placement_steer(struct placement thread, int cpu, const cpu_set_t *allowed);
void placement_free(struct placement thread, const cpu_set_t *allowed);

#endif
