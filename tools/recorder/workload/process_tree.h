/* The processes below one, as /proc shows them. */
#ifndef KERNTAX_PROCESS_TREE_H
#define KERNTAX_PROCESS_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns how many of them were alive. */
int signal_descendants(pid_t ancestor, int signal);
/* The CPU time of all of them so far, living and reaped. */
int64_t tree_cpu_ns(const pid_t *ancestors, size_t ancestor_count, bool with_ancestors);

#endif
