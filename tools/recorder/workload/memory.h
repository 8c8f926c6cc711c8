/* How much memory a job holds, and how much more there is. */
#ifndef KERNTAX_MEMORY_H
#define KERNTAX_MEMORY_H

#include <stdint.h>
#include <sys/types.h>

struct job_memory {
	int64_t resident_bytes;
	int64_t anonymous_bytes; /* which another copy of the job would not share */
};

/* The sum over the processes of a keeper's job, so pages that they share count several times. */
struct job_memory memory_of_job(pid_t keeper);
/* What can be had without swapping, within the limits of every cgroup that the recorder is in. */
int64_t memory_room(void);

#endif
