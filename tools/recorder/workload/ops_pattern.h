/* For `--ops-pattern`: how many operations a run says that it did. */
#ifndef KERNTAX_OPS_PATTERN_H
#define KERNTAX_OPS_PATTERN_H

#include "workload/task.h"

/* Fail unless `text` is a regular expression with a group. */
void ops_pattern_set(const char *text);
/* After task_finish(). Fails unless the output has a match, with a number above zero. */
double ops_pattern_find(const struct task *task, const char *folder);

#endif
