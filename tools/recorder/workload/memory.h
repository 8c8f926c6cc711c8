/* How much memory a job holds, and how much more there is. */
#ifndef KERNTAX_MEMORY_H
#define KERNTAX_MEMORY_H

#include <stdint.h>
#include <sys/types.h>

/* The sum over the processes of a keeper's job, so pages that they share count several times. */
int64_t memory_of_job(pid_t keeper);
/* What can be had without swapping, within the limits of every cgroup that the recorder is in. */
int64_t memory_room(void);

#endif
