#include "session/slices/placement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/messages.h"
#include "workload/job_cgroup.h"

#define PROCESSOR_FIELD 39 /* of /proc/PID/stat, in which the name is the second */

struct placement placement_of(pid_t keeper)
{
	auto_free char *threads = job_cgroup_read(keeper, "cgroup.threads");
	auto_free char *path = NULL, *status = NULL;
	const char *field;
	pid_t tid = 0;

	for (char *rest = threads, *line; (line = strsep(&rest, "\n")) && *line;)
		tid = atoi(line);
	path = text_of("/proc/%d/task/%d/stat", tid, tid);
	status = read_text(path);
	field = status ? strrchr(status, ')') : NULL;
	for (int number = 2; field && number < PROCESSOR_FIELD; number++)
		field = strchr(field + 1, ' ');
	return field ? (struct placement){ tid, atoi(field) } : (struct placement){ .cpu = -1 };
}

bool placement_steer(struct placement thread, int cpu, const cpu_set_t *allowed)
{
	cpu_set_t own, only;

	if (!thread.tid || cpu < 0 || cpu == thread.cpu || !CPU_ISSET(cpu, allowed))
		return false;
	/* One that has chosen its own CPUs keeps them. */
	if (sched_getaffinity(thread.tid, sizeof(own), &own) || !CPU_EQUAL(&own, allowed))
		return false;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return !sched_setaffinity(thread.tid, sizeof(only), &only);
}

void placement_free(struct placement thread, const cpu_set_t *allowed)
{
	if (sched_setaffinity(thread.tid, sizeof(*allowed), allowed) && errno != ESRCH)
		check(-1, "give the workload its CPUs back");
}
