/* Counting perf events in everything that a keeper starts, from the exec on. */
#ifndef KERNTAX_TALLY_H
#define KERNTAX_TALLY_H

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "config/counter_events.h"

struct reading {
	uint64_t count;
	uint64_t running_ns;
};

struct counter {
	int fds[2 * MAX_CORE_KINDS]; /* on each PMU, the command's and any server's */
	size_t fd_count;
	struct reading start;
};

struct tally {
	const struct events *events;
	struct counter counters[MAX_EVENTS];
	struct counter whole;
};

/* Before the keepers start. `server` may be 0. */
void tally_open(struct tally *tally, const struct events *events, pid_t command, pid_t server);
/* What the server has done so far does not count. */
void tally_start(struct tally *tally);
/* Counts by event since tally_start(), or NULL if none can be trusted. The command took `cpu_ns`.
 */
json_t *tally_finish(struct tally *tally, int64_t cpu_ns);

#endif
