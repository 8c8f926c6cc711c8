/* What `-p`, `--cgroup` or `-a` names. */
#ifndef KERNTAX_TARGET_H
#define KERNTAX_TARGET_H

#include "options.h"

void target_add_pids(struct options *options, const char *list);
void target_set_cgroup(struct options *options, const char *path);
void target_set_all(struct options *options);
/* Refuse the options that make sense only for a command, and name the target as one. */
void target_check(struct options *options);

/* The CPU time that it has used so far. */
int64_t target_cpu_ns(const struct options *options);
/* Readable once the first of the processes has exited; -1 for the other targets. */
int target_exit_fd(const struct options *options);

#endif
