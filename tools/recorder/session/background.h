/* For `--background`: a command that competes with the workload, started anew for each run. */
#ifndef KERNTAX_BACKGROUND_H
#define KERNTAX_BACKGROUND_H

#include "workload/task.h"

/* Returns once it has had time to get going. */
void background_start(struct task *task, const struct options *options, bool keep_ticks);
/* End its whole tree. Fails if it did not last until now. */
void background_stop(struct task *task, const struct options *options);

#endif
