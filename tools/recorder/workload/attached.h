/* A workload that was running before us: its CPU time, and its end. */
#ifndef KERNTAX_ATTACHED_H
#define KERNTAX_ATTACHED_H

#include "config/options.h"

/* The CPU time that it has used so far. */
int64_t attached_cpu_ns(const struct options *options);
/* Readable once the first of the processes has exited; -1 for a cgroup or all CPUs. */
int attached_exit_fd(const struct options *options);

#endif
