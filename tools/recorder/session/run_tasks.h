/* Starting the tasks of a run and waiting for them: its command, its server and their helpers. */
#ifndef KERNTAX_RUN_TASKS_H
#define KERNTAX_RUN_TASKS_H

#include "config/options.h"
#include "meters/tally.h"
#include "session/slices/survey.h"
#include "store/run_line.h"
#include "workload/task.h"
#include "workload/unwaited.h"

#define WARM_UP (-1) /* as a round: the run is not recorded */

struct run {
	const struct options *options;
	int place; /* among those that are alive together */
	bool traced;
	bool by_perf;
	char *stem; /* of the names of its logs */
	struct task command;
	struct task server;
	struct task background;
	bool watched; /* for children that nobody waits for */
	struct unwaited unwaited;
	struct survey *survey; /* or NULL */
	struct tally tally;
	struct run_line line;
};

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
