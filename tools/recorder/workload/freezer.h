/* Freezing a job through its cgroup. */
#ifndef KERNTAX_FREEZER_H
#define KERNTAX_FREEZER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct freezer {
	int freeze_fd;
	int events_fd;
};

enum freezer_state {
	FREEZER_RUNNING,
	FREEZER_FROZEN,
	FREEZER_EMPTY, /* the job's last process has ended */
};

/* Why no job can be frozen here, or NULL. */
const char *freezer_obstacle(void);
/*
 * Have these keepers' jobs thawed when the recorder ends, however it does. That is left to a shell
 * in a session of its own, which a kill of everything that is called kerntax does not reach.
 */
void freezer_insure(const pid_t *keepers, int count);

void freezer_open(struct freezer *freezer, pid_t keeper);
/* A freeze only begins here: each thread stops when it is next about to leave the kernel. */
void freezer_set(const struct freezer *freezer, bool frozen);
enum freezer_state freezer_state(const struct freezer *freezer);
void freezer_close(struct freezer *freezer);

#endif
