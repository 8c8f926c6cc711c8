/* A command that the recorder starts, with the log of its output. */
#ifndef KERNTAX_TASK_H
#define KERNTAX_TASK_H

#include "workload/keeper.h"

struct task {
	const char *what; /* for messages: "the server" */
	char *log_name;
	int log_fd;
	struct keeper keeper;
	struct outcome outcome;
};

/* `job` gets its output from here. A shell command replaces its program and arguments. */
void task_create(struct task *task, const char *what, char *log_name, struct job job,
		 const char *shell_command);
bool task_is_over(const struct task *task);
/* End it if need be. True if it ran and succeeded. */
bool task_finish(struct task *task);
/* After task_finish(): stop with `problem`, or else how it ended, and the end of its output. */
_Noreturn void task_fail(const struct task *task, const char *folder, const char *problem);
void task_free(struct task *task, bool keep_log);

#endif
