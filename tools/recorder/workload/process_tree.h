/* The processes below one, as /proc shows them. */
#ifndef KERNTAX_PROCESS_TREE_H
#define KERNTAX_PROCESS_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	pid_t parent;
	char state;
	long long faults; /* minor ones */
	/* Of the children that it has waited for. */
	long long reaped_faults;
	long long reaped_ticks;
};

bool read_process(pid_t pid, struct process *process);
/* The ancestors come first, then their descendants. Each is there once, and we are never one. */
size_t find_trees(const pid_t *ancestors, size_t ancestor_count, struct process **result);
/* Returns how many of them were alive. */
int signal_descendants(pid_t ancestor, int signal);
/* The CPU time of its own threads, or 0 if it is gone. */
int64_t process_cpu_ns(pid_t pid);
/* The CPU time of all of them so far, living and reaped. */
int64_t tree_cpu_ns(const pid_t *ancestors, size_t ancestor_count, bool with_ancestors);

#endif
