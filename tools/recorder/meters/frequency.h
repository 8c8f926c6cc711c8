/* The mean frequency of some CPUs over a stretch of time. */
#ifndef KERNTAX_FREQUENCY_H
#define KERNTAX_FREQUENCY_H

#include <sched.h>
#include <stdint.h>

/* The CPUs must be the same in every call. */
void frequency_start(const cpu_set_t *cpus);
/* 0 where the machine does not say, as in most guests. */
int64_t frequency_stop_khz(void);

#endif
