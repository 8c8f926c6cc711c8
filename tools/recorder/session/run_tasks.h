/* Starting the tasks of a run and waiting for them: its command, its server and their helpers. */
#ifndef KERNTAX_RUN_TASKS_H
#define KERNTAX_RUN_TASKS_H

#include "session/run.h"

bool run_keeps_ticks(const struct run *run);
/* Those of its command and its server. */
cpu_set_t run_cpus(const struct run *run);
void run_create_task(struct run *run, struct task *task, const char *what, const char *suffix,
		     struct job job, const char *shell_command);
/* Run `task` to its end, and fail if it takes too long. True if it succeeded. */
bool run_complete_task(struct run *run, struct task *task, int64_t limit_ns);
void run_prepare(struct run *run);
/* Returns once the server is ready. */
void run_start_server(struct run *run);
/* Fail if it has ended. */
void run_check_server(struct run *run);

#endif
